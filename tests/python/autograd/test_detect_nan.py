"""`detect_nan` names the op and the line at which a NaN first appears."""

from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

import pytest

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn
from gradsmith import to_tensor as T
from gradsmith.autograd import detect_nan, recompute


@pytest.mark.parametrize(
    ("op", "compute"),
    [
        ("log", lambda x: (x - 1).log().exp()),
        ("divide", lambda x: x / x),
        ("sqrt_", lambda x: (x - 1).sqrt_()),
        ("log", lambda x: (x - 1).astype("bfloat16").log()),
        ("sqrt", lambda x: (x - 1).astype("float8_e4m3fn").sqrt()),
        ("softmax", lambda x: F.softmax(x - inf)),
        ("linear", lambda x: F.linear(x, gs.full([2, 2], inf))),
        ("mse_loss", lambda x: F.mse_loss(x + inf, x + inf)),
        ("setitem", lambda x: x.__setitem__(0, nan)),
        ("index_add_", lambda x: (x + inf).index_add_(T([0]), 0, T([-inf]))),
        ("log", lambda x: recompute(gs.log, x - 1)),
    ],
)
def test_a_nan_in_the_forward_direction(op, compute, site):
    with pytest.raises(RuntimeError, match=f"result of {site(op, compute)}$"), detect_nan():
        compute(gs.zeros([2]))


@pytest.mark.parametrize(
    ("op", "compute"),
    [
        ("sqrt", lambda x: (x.sqrt() * 0).exp()),
        ("multiply", lambda x: (x * 0).sqrt()),
        ("sqrt_", lambda x: (x * 1)[1:].sqrt_() * 0),
        ("linear", lambda x: F.linear(x, gs.zeros([2, 2], "float64")).sqrt()),
        ("mse_loss", lambda x: F.mse_loss(x, x.detach()).sqrt()),
        ("sqrt", lambda x: recompute(lambda: x.sqrt() * 0)),
    ],
)
@pytest.mark.parametrize("create_graph", [False, True])
def test_a_nan_in_the_backward_direction(op, compute, create_graph, site, leaf):
    x = leaf([0, 0])
    y = compute(x)
    with pytest.raises(RuntimeError, match=f"gradient of {site(op, compute)}"), detect_nan():
        y.backward(create_graph=create_graph)
    assert x.grad is None


def test_a_layer_s_op_is_placed_at_the_line_that_called_the_layer(site):
    def compute():
        return nn.Sequential(nn.Softmax())(gs.full([2], inf))

    with pytest.raises(RuntimeError, match=site("softmax", compute, 1)), detect_nan():
        compute()


def test_a_nan_from_outside_is_told_apart():
    with pytest.raises(RuntimeError, match=r"exp at .*already held"), detect_nan():
        T([nan]).exp()


def test_a_nan_from_a_seed_a_hook_or_a_custom_backward(leaf, custom):
    hooked = leaf(1).exp()
    hooked.register_hook(lambda gradient: gradient * nan)
    layer = custom(lambda ctx, x: x * 1, lambda ctx, gradient: gradient * nan)
    with detect_nan():
        with pytest.raises(RuntimeError, match=r"seed .* sin at "):
            leaf(1).sin().backward(T(nan))
        with pytest.raises(RuntimeError, match=r"hook .* exp at "):
            hooked.backward()
        with pytest.raises(RuntimeError, match="gradient of Custom at "):
            layer(leaf(1)).backward()


@pytest.mark.parametrize(
    ("function", "at", "expected"),
    [
        (gs.logsumexp, [-inf, -inf], [0, 0]),
        (gs.norm, [0, 0], [0, 0]),
        (gs.std, [1, 1], [0, 0]),
        (lambda x: x**0, [0, 0], [0, 0]),
        (lambda x: F.cross_entropy(x[None], T([-100])), [-inf, -inf], [0, 0]),
        (F.softplus, [-1000, 1000], [0, 1]),
        (lambda x: x + inf, [0, 0], [1, 1]),
    ],
)
@pytest.mark.parametrize("create_graph", [False, True])
def test_infinities_and_masked_nans_are_no_alarm(function, at, expected, create_graph, leaf):
    x = leaf(at)
    with detect_nan():
        assert gs.grad(function(x), x, create_graph=create_graph)[0].tolist() == expected


def test_cleaning_data_of_nans_is_no_alarm():
    data = T([nan, 1])
    with detect_nan():
        assert gs.where(data.isnan(), 0, data[:]).tolist() == [0, 1]


def test_memory_that_was_never_set_is_no_alarm():
    gs.full([1000], nan)  # The allocator hands this memory out again.
    with detect_nan():
        buffer = gs.empty([1000])
        buffer[:] = 1
    assert buffer.sum().item() == 1000


def test_it_holds_only_in_its_block_and_on_its_thread():
    def compute():
        return T(-1.0).log()

    with ThreadPoolExecutor(1) as pool, detect_nan():
        elsewhere = pool.submit(compute).result()
    with pytest.raises(RuntimeError, match="NaN"):
        detect_nan()(compute)()
    assert elsewhere.isnan() and compute().isnan()
