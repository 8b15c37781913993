"""A seed, and so a saved random state, gives the numbers that it gave at format version 1."""

import hashlib

import pytest

import gradsmith as gs

DRAWS = {
    "rand": lambda: gs.rand([5003]),
    "rand float64": lambda: gs.rand([5003], "float64"),
    "uniform bfloat16": lambda: gs.uniform([5003], "bfloat16", -0.3, 0.7),
    "uniform float16": lambda: gs.uniform([5003], "float16", 1, 1.01),
    "randn": lambda: gs.randn([5003]),
    "normal": lambda: gs.normal(3, 0.5, [5003]),
    "randn bfloat16": lambda: gs.randn([5003], "bfloat16"),
    "randint": lambda: gs.randint(-7, 1000, [5003]),
    "randint wide": lambda: gs.randint(0, 2**40 + 1, [5003]),
    "randperm": lambda: gs.randperm(5003),
    "dropout": lambda: gs.nn.functional.dropout(gs.ones([9003]), 0.3),
}


def digest(draw):
    gs.seed(2**40 + 5)
    gs.rand([3])
    return hashlib.sha256(draw().numpy().tobytes() + draw().numpy().tobytes()).hexdigest()[:12]


# What the scalar kernels of commit fe6edf9 gave.
RELEASED = {
    "rand": "83e11dded4f0",
    "rand float64": "db7fac49d0f8",
    "uniform bfloat16": "d19e81511a82",
    "uniform float16": "930527d549d3",
    "randn": "36c1f4057fa2",
    "normal": "5d9d79bc6810",
    "randn bfloat16": "b24032a87344",
    "randint": "5170a67e5b79",
    "randint wide": "47c740cc057e",
    "randperm": "1830aa943ae0",
    "dropout": "b7e2d81131a6",
}


@pytest.mark.cpu_only("a GPU's logarithm and cosine round differently")
@pytest.mark.parametrize("name", DRAWS)
def test_the_stream_is_the_released_one(name):
    assert digest(DRAWS[name]) == RELEASED[name]
