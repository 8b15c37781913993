"""The failure that the benchmark reports without a traceback."""


class BenchError(Exception):
    """The benchmark cannot go on. The message is meant for the user."""
