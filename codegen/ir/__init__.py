"""The generator's intermediate representation: entries, ops, dtypes and typed terms."""
