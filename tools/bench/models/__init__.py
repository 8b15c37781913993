"""The networks of the benchmark, each written once and built from any library's own layers."""
