"""Random programs of views and writes, against the same programs run by NumPy.

NumPy runs them on complex numbers. A tiny imaginary step in one input then gives that derivative,
as a finite difference does, but with no cancellation.
"""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gradsmith as gs

SHAPE = (3, 4)
STEP = 1e-30
START, DIRECTION = np.random.default_rng(0).uniform(0.5, 1, (2, *SHAPE))
PARTS = [0, -1, slice(1, None), slice(-1), slice(None, None, -1), slice(None, None, 2), slice(0)]


class Program:
    """Runs steps on a growing list of values. `library` is NumPy or gradsmith."""

    def __init__(self, library, x):
        self.library = library
        self.values = [x * 1, library.ones(SHAPE, x.dtype)]
        # Not contiguous, and no view as far as the history goes.
        odd = library.ones([8, 3], x.dtype).T[:, ::-2]
        self.values.append(odd.detach() if library is gs else odd)
        self.values[2][1:] = x[:2]

    def fresh(self, value):
        return value if self.library is gs else np.array(value, order="C")

    def view(self, kind, a, part):
        if kind == "row" and a.ndim and a.shape[0]:
            return a[part, ...]
        if kind == "column" and a.ndim and a.shape[-1]:
            return a[..., part]
        if kind == "split" and a.ndim and a.shape[-1] == 4:
            return a.reshape([*a.shape[:-1], 2, 2]) if a.size else a
        return a[None] if kind == "lift" and a.ndim < 4 else a.T

    def fitted(self, b, a):
        """`b`, or else a part of it, that broadcasts to `a`."""
        if b.ndim > a.ndim or not b.size:
            return self.fresh(b.sum())
        pairs = zip(b.shape, a.shape[a.ndim - b.ndim :], strict=True)
        return b[
            (*(slice(have - want, None) if have >= want else slice(1) for have, want in pairs), ...)
        ]

    def step(self, kind, first, second, part):
        a, b = (self.values[each % len(self.values)] for each in (first, second))
        b = self.fitted(b, a)
        match kind:
            case "sum":
                self.values.append(self.fresh(a + b))
            case "product":
                # Copies are saved, so that no later write makes them stale.
                self.values.append(self.fresh((a * 1) * (b * 1)))
            case "saving":
                self.values.append(self.fresh(self.library.sin(a)))
            case "add":
                a += b
            case "multiply":
                a *= b
            case "assign":
                a[...] = b
            case "fill":
                a[...] = 0.5
            case "sin":
                a.sin_() if self.library is gs else np.sin(a, out=a)
            case _:
                self.values.append(self.view(kind, a, part))

    def run(self, steps):
        for step in steps:
            self.step(*step)
        total, weights = 0, np.random.default_rng(1)
        for value in self.values:
            total = total + (value * weights.uniform(1, 2, value.shape)).sum()
        return total


def programs(*kinds):
    kinds = st.sampled_from(["row", "column", "split", "lift", "transpose", "sum", *kinds])
    place = st.integers(-3, 8)
    return st.lists(st.tuples(kinds, place, place, st.sampled_from(PARTS)), min_size=4, max_size=14)


def model_gradient(steps, at):
    nudges = 1j * STEP * np.eye(at.size).reshape(at.size, *SHAPE)
    return np.reshape([Program(np, at + each).run(steps).imag / STEP for each in nudges], SHAPE)


@settings(max_examples=300)
@given(steps=programs("product", "add", "assign", "fill", "sin"))
def test_values_and_gradients_match_the_model(steps, leaf):
    x = leaf(START)
    total = Program(gs, x).run(steps)
    assert_allclose(total.item(), Program(np, START).run(steps), rtol=1e-11)
    total.backward()
    assert_allclose(x.grad.numpy(), model_gradient(steps, START), rtol=1e-9, atol=1e-10)


@settings(max_examples=300)
@given(steps=programs("saving", "multiply", "multiply", "assign"))
def test_a_program_that_saves_tensors_is_right_or_refused(steps, leaf):
    x = leaf(START)
    total = Program(gs, x).run(steps)
    try:
        total.backward()
    except RuntimeError as error:
        assert "overwritten" in str(error)
        assert sum(step[0] in ("saving", "multiply", "assign") for step in steps) > 1
    else:
        assert_allclose(x.grad.numpy(), model_gradient(steps, START), rtol=1e-9, atol=1e-10)


@settings(max_examples=150)
@given(steps=programs("product", "add", "assign", "fill", "sin"))
def test_second_derivatives_match_the_model(steps, leaf):
    x = leaf(START)
    (slope,) = gs.grad(Program(gs, x).run(steps) + (x * x).sum(), x, create_graph=True)
    slope.backward(gs.to_tensor(DIRECTION))
    ahead, behind = (model_gradient(steps, START + each * DIRECTION) for each in (1e-6, -1e-6))
    assert_allclose(x.grad.numpy(), (ahead - behind) / 2e-6 + 2 * DIRECTION, rtol=1e-5, atol=1e-5)
