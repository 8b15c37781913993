"""The generator's intermediate representation: entries, ops and typed expressions."""
