"""The generator: a small compiler from an op registry to C++, Python, documentation and tests.

`front` reads and checks a registry, `middle` inlines and differentiates its formulas, and `back`
prepares the text that the templates lay out.
"""
