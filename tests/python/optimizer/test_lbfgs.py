"""L-BFGS and its line search."""

import math
from itertools import pairwise

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.optimizer import LBFGS
from gradsmith.optimizer._line_search import Trial, strong_wolfe

WOLFE = {"line_search_fn": "strong_wolfe"}


def closure_of(optimizer, function, calls=None):
    def closure():
        optimizer.clear_grad()
        loss = function()
        loss.backward()
        if calls is not None:
            calls.append(float(loss))
        return loss

    return closure


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def dense_bfgs(gradient_of, x, moves, rate, history):
    """Builds the inverse Hessian as a matrix, from the last pairs."""
    pairs = []
    for _ in range(moves):
        gradient, inverse = gradient_of(x), np.eye(len(x))
        if pairs:
            inverse *= (pairs[-1][0] @ pairs[-1][1]) / (pairs[-1][1] @ pairs[-1][1])
        for s, y in pairs[-history:]:
            factor = np.eye(len(x)) - np.outer(s, y) / (s @ y)
            inverse = factor @ inverse @ factor.T + np.outer(s, s) / (s @ y)
        move = -rate * inverse @ gradient / (1 if pairs else max(1, np.abs(gradient).sum()))
        x = x + move
        pairs.append((move, gradient_of(x) - gradient))
    return x


@pytest.mark.parametrize(("steps", "max_iter", "history"), [(1, 6, 10), (3, 2, 10), (6, 1, 2)])
def test_the_iterations_are_those_of_the_matrix_form(rng, leaf, steps, max_iter, history):
    root, start = rng.normal(size=(7, 7)), rng.normal(size=7)
    hessian = root @ root.T + np.eye(7)
    matrix, scalar = leaf(start[:6].reshape(2, 3)), leaf(start[6])
    optimizer = LBFGS(0.7, max_iter, 99, history_size=history, parameters=[matrix, scalar])

    def joined():
        return gs.concat([matrix.flatten(), scalar.flatten()])

    for _ in range(steps):
        optimizer.step(closure_of(optimizer, lambda: joined() @ leaf(hessian) @ joined() / 2))
    expected = dense_bfgs(lambda x: hessian @ x, start, 6, 0.7, history)
    np.testing.assert_allclose(joined().numpy(), expected, rtol=1e-9)


def test_a_search_finds_rosenbrocks_minimum_and_returns_the_first_loss(leaf):
    x = leaf([-1.2, 1.0])
    optimizer = LBFGS(max_iter=60, tolerance_change=0, parameters=[x], **WOLFE)
    with gs.no_grad():
        first = optimizer.step(closure_of(optimizer, lambda: rosenbrock(x)))
    assert float(first) == pytest.approx(24.2)
    np.testing.assert_allclose(x.numpy(), 1, atol=1e-6)


@pytest.mark.parametrize("first_length", [1e-4, 0.1, 1, 50, 1e4])
@pytest.mark.parametrize(
    "line",
    [
        lambda a: (-a / (a * a + 2), (a * a - 2) / (a * a + 2) ** 2),
        lambda a: ((a - 3) ** 4, 4 * (a - 3) ** 3),
        lambda a: (a * a / 9 - math.sin(5 * a), 2 * a / 9 - 5 * math.cos(5 * a)),
        lambda a: (-2 * a - math.log(1 - a), 1 / (1 - a) - 2) if a < 1 else (math.nan, math.nan),
    ],
)
def test_the_length_found_meets_both_wolfe_conditions(line, first_length):
    start = Trial(0.0, *line(0), None)
    found = strong_wolfe(lambda a: Trial(a, *line(a), None), start, first_length, 0)
    loss, slope = line(found.length)
    assert loss <= start.loss + 1e-4 * found.length * start.slope
    assert abs(slope) <= 0.9 * abs(start.slope)


def test_a_search_never_raises_the_loss_of_a_float32_model(rng):
    model = gs.nn.Sequential(gs.nn.Linear(1, 6), gs.nn.Tanh(), gs.nn.Linear(6, 1))
    x = gs.to_tensor(rng.uniform(-2, 2, (20, 1)), "float32")
    optimizer = LBFGS(max_iter=4, parameters=model.parameters(), **WOLFE)
    closure = closure_of(optimizer, lambda: (model(x) - x.sin()).square().mean())
    losses = [float(optimizer.step(closure)) for _ in range(8)]
    assert all(later <= earlier for earlier, later in pairwise(losses))
    assert losses[-1] < losses[0] / 100


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({"max_iter": 3}, 3),
        ({"max_eval": 5}, 5),
        ({"tolerance_grad": 1e3}, 1),
        ({"tolerance_change": 1e6}, 1),
    ],
)
def test_each_limit_ends_a_step(leaf, settings, calls):
    x, seen = leaf([-1.2, 1.0]), []
    optimizer = LBFGS(0.1, parameters=[x], **settings)
    optimizer.step(closure_of(optimizer, lambda: rosenbrock(x), seen))
    assert len(seen) == calls == optimizer.state_dict()["state"]["func_evals"]


def test_frozen_unused_and_empty_parameters_stay(leaf):
    x, frozen, unused, empty = leaf([3.0]), leaf([2.0]), leaf([5.0]), leaf(np.zeros((2, 0)))
    optimizer = LBFGS(parameters=[x, frozen, empty, unused], **WOLFE)
    closure = closure_of(optimizer, lambda: ((x - frozen) ** 2 + frozen**2).sum())
    frozen.stop_gradient = True
    optimizer.step(closure)
    assert (x.item(), frozen.item(), unused.item()) == (pytest.approx(2), 2, 5)
    frozen.stop_gradient = False
    optimizer.step(closure)
    assert (x.item(), frozen.item()) == pytest.approx((0, 0), abs=1e-4)


@pytest.mark.parametrize("settings", [{}, WOLFE])
def test_a_loaded_state_continues_the_run(leaf, settings):
    def run(x, state=None):
        optimizer = LBFGS(0.5, max_iter=4, parameters=[x], **settings)
        if state:
            assert optimizer.set_state_dict(state) == ([], [])
        optimizer.step(closure := closure_of(optimizer, lambda: rosenbrock(x)))
        return optimizer, closure

    optimizer, closure = run(x := leaf([-1.2, 1.0, 0.5]))
    run(resumed := leaf(x.numpy()), state := optimizer.state_dict())
    optimizer.step(closure)
    assert resumed.tolist() == x.tolist()
    with pytest.raises(ValueError, match=r"'old_sk' has shape \[2\], got \[3\]"):
        run(leaf([0.0, 0.0]), state)


def test_auto_cast_reaches_the_closure_only(leaf):
    ends, dtypes = [], []
    for enable in (False, True):
        x = leaf([0.123456, -2.0, 7.0], "float32")
        optimizer = LBFGS(max_iter=3, parameters=[x], **WOLFE)

        def loss(x=x):
            dtypes.append((gs.ones([1, 1]) @ gs.ones([1, 1])).dtype.name)
            return (x**4).sum()

        with gs.amp.auto_cast(enable, dtype="bfloat16"):
            optimizer.step(closure_of(optimizer, loss))
        ends.append(x.tolist())
    assert ends[0] == ends[1] and (dtypes[0], dtypes[-1]) == ("float32", "bfloat16")


def test_a_closure_that_raises_in_a_search_leaves_the_parameters(leaf):
    x, calls = leaf([-1.2, 1.0]), []
    optimizer = LBFGS(parameters=[x], **WOLFE)
    with pytest.raises(ZeroDivisionError):
        optimizer.step(closure_of(optimizer, lambda: rosenbrock(x) * (1 / (1 - len(calls))), calls))
    assert x.tolist() == [-1.2, 1.0]


def test_a_faulty_closure_is_reported(leaf):
    x = leaf([-1.0])
    optimizer = LBFGS(parameters=[x])
    with pytest.raises(RuntimeError, match="must call backward"):
        optimizer.step(x.sum)
    with pytest.raises(TypeError, match="must return the loss, got NoneType"):
        optimizer.step(x.backward)
    with pytest.raises(TypeError, match="'closure' must be a function"):
        optimizer.step(x)
    with pytest.raises(FloatingPointError, match="not finite"):
        optimizer.step(closure_of(optimizer, lambda: x.sqrt().sum()))
    with pytest.raises(NotImplementedError, match=r"step\(closure\)"):
        optimizer.minimize(x)
    assert x.tolist() == [-1.0]


@pytest.mark.parametrize(
    "settings",
    [
        {"weight_decay": 0.1},
        {"grad_clip": gs.nn.ClipGradByNorm(1.0)},
        {"line_search_fn": "armijo"},
        {"history_size": 0},
        {"max_iter": 0},
        {"tolerance_grad": -1},
    ],
)
def test_a_setting_that_it_cannot_follow_is_refused(leaf, settings):
    with pytest.raises(ValueError, match=f"LBFGS: .*'{next(iter(settings))}'"):
        LBFGS(parameters=[leaf([1.0])], **settings)


def test_a_narrow_parameter_is_refused(leaf):
    with pytest.raises(TypeError, match="parameter 0 must be float32 or float64, got float16"):
        LBFGS(parameters=[leaf([1.0], "float16")])
