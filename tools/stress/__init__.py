"""Checks that are too long or too large for the tests, or that measure time."""
