"""Derived gradients of random formulas, at two orders, against finite differences.

GRADSMITH_FORMULAS=COUNT:SEED chooses others. All are built at once, as one registry.
"""

import os
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs

COUNT, SEED = map(int, os.environ.get("GRADSMITH_FORMULAS", "8:0").split(":"))

# Each is finite and of moderate slope everywhere. Kinks are too thin for a random point to hit.
UNARY = [
    *(f"{name}({{0}})" for name in ("sin", "cos", "tanh", "sigmoid", "abs", "atan", "-")),
    "exp(tanh({0}))",
    "log(1 + {0} ** 2)",
    "sqrt(0.5 + {0} * {0})",
    "({0} * a)",
    "(1.5 - {0})",
]
BINARY = [
    *(f"({{0}} {symbol} {{1}})" for symbol in "+-**"),
    "({0} / (2 + sin({1})))",
    "(1.5 + cos({0})) ** tanh({1})",
    "maximum({0}, 0.7 * {1} + 0.1)",
    "minimum({0}, 0.7 * {1} + 0.1)",
    "where({0} > 0.3, {0}, {1})",
    "where(keep, {0}, {1})",
]
ROWS = ["row_sum({0})", "row_mean({0})", "row_max({0})", "row_min({0})", "softmax({0})"]
SHAPES = [(2, 3), (2, 3), (3,), (2, 1), ()]


def make_formula(chance, by_rows):
    """Its lines. Each name is used again, so the terms form a graph and not a tree."""
    names, lines = ["x", "y", "z"], []
    for step in range(chance.randint(4, 8)):
        kinds = [UNARY, BINARY, BINARY, *[ROWS] * 2 * by_rows]
        forms = ROWS if by_rows and step == 1 else chance.choice(kinds)
        operands = [names[-1], chance.choice(names)]
        chance.shuffle(operands)
        operands = operands if forms is BINARY else names[-1:]
        lines.append(f"t{step} = {chance.choice(forms).format(*operands)}")
        names.append(f"t{step}")
    lines += [f"_ = {name}" for name in ("x", "y", "z", "a", *names[3:])]
    # `keep` must be a condition, also where no step has used it.
    last = f"where(keep, {names[-1]}, {names[-1]} * {chance.choice(names)})"
    return [*lines, ", ".join([last, *[chance.choice(names[3:])] * (chance.random() < 0.4)])]


FORMULAS = [make_formula(random.Random(f"{SEED}:{i}"), i % 2) for i in range(COUNT)]


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    lines = []
    for index, formula in enumerate(FORMULAS):
        lines += [f"- op: f{index}", "  args: (Tensor x, Tensor y, Tensor z, Tensor keep, float a)"]
        lines += ["  output: (Tensor u, Tensor v)"] * ("), " in formula[-1])
        lines += [f"  {('elementwise', 'rowwise')[index % 2]}: |", *(f"    {s}" for s in formula)]
    path = tmp_path_factory.mktemp("formulas") / "random.yaml"
    path.write_text("\n".join(lines))
    return gs.load_ops(path)


def with_numpy(formula, *arrays, a):
    """It shares no code with the generator. Each result has the shape of all the inputs."""
    names = {**vars(np), "sigmoid": lambda t: 1 / (1 + np.exp(-t)), "a": a}
    names |= dict(zip(("x", "y", "z", "keep"), np.broadcast_arrays(*arrays), strict=True))
    for name in ("sum", "mean", "max", "min"):
        names[f"row_{name}"] = lambda t, name=name: getattr(np, name)(t, -1, keepdims=True)
    names["softmax"] = lambda t: np.exp(t) / np.exp(t).sum(-1, keepdims=True)
    exec("\n".join([*formula[:-1], f"results = [{formula[-1]}]"]), names)
    return [np.broadcast_to(each, names["x"].shape) for each in names["results"]]


@pytest.mark.parametrize("index", range(COUNT))
def test_a_random_formula(ops, leaf, index):
    chance, formula = np.random.default_rng([SEED, index]), FORMULAS[index]
    print("\n".join(formula))
    keep = np.array([[True, False, True], [False, False, True]])

    def function(*inputs):
        results = getattr(ops, f"f{index}")(*inputs, gs.to_tensor(keep), 0.75)
        return list(results) if isinstance(results, tuple) else [results]

    for shapes in ([(2, 3)] * 3, *([SHAPES[i] for i in chance.integers(5, size=3)] for _ in "12")):
        arrays = [chance.uniform(-1.5, 1.5, shape) for shape in shapes]
        expected = with_numpy(formula, *arrays, keep, a=0.75)
        for result, values in zip(function(*map(leaf, arrays)), expected, strict=True):
            assert_allclose(np.broadcast_to(result.numpy(), values.shape), values, 1e-10, 1e-12)
        # The first order runs the fused kernel, and the second the same formula op by op.
        assert gs.autograd.gradcheck(function, list(map(leaf, arrays)), order=2)
