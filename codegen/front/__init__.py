"""Reads a registry and checks it: YAML to entries, formulas to typed expressions."""
