"""What the tests of the engine share."""

import inspect
import re

import pytest

from gradsmith.autograd import PyLayer


@pytest.fixture(scope="session")
def custom():
    """Makes a `PyLayer` named Custom from its two functions, and gives its `apply`."""

    def define(forward, backward):
        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        return type("Custom", (PyLayer,), methods).apply

    return define


@pytest.fixture(scope="session")
def site():
    """A pattern for an op at a line, which is counted from the start of a function."""

    def pattern(op, function, offset=0):
        line = function.__code__.co_firstlineno + offset
        return rf"\b{op} at {re.escape(inspect.getfile(function))}:{line}\b"

    return pattern
