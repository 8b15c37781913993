"""The tensors that a `PyLayer` keeps, with `save_for_backward` or as attributes of its context."""

import dataclasses
import math
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import nn

KEEPERS = {
    "saved": lambda ctx, x: ctx.save_for_backward(x),
    "attribute": lambda ctx, x: setattr(ctx, "x", x),
}


def gradient_of_square(ctx, gradient):
    return 2 * gradient * (ctx.x if hasattr(ctx, "x") else ctx.saved_tensor()[0])


@pytest.mark.parametrize("overwritten", ["input", "output"])
@pytest.mark.parametrize(
    "keep",
    [
        lambda ctx, x, y: ctx.save_for_backward(x, y),
        lambda ctx, x, y: ctx.save_for_backward(None, [x.detach(), y[:]]),
        lambda ctx, x, y: vars(ctx).update(x=x, more={"y": [y]}),
    ],
)
def test_a_kept_tensor_is_checked_for_later_writes(keep, overwritten, leaf, custom):
    def forward(ctx, x):
        y = x.exp()
        keep(ctx, x, y)
        return y

    h = leaf([1]) * 1
    y = custom(forward, lambda ctx, gradient: gradient)(h)
    (h if overwritten == "input" else y).add_(1)
    with pytest.raises(RuntimeError, match=r"Custom at .* add_ at "):
        y.backward()


@pytest.mark.parametrize("keep", KEEPERS.values(), ids=KEEPERS)
def test_a_write_in_forward_after_saving_is_caught(keep, leaf, custom):
    square_ = custom(lambda ctx, x: keep(ctx, x) or x.square_(), gradient_of_square)
    with pytest.raises(RuntimeError, match=r"Custom at .* square_ at "):
        square_(leaf([3]) * 1).backward()


def test_forward_may_fill_a_buffer_that_is_already_an_attribute(leaf, custom):
    def forward(ctx, x):
        ctx.x = gs.zeros_like(x)
        return ctx.x.copy_(x).square()

    x = leaf([3])
    custom(forward, gradient_of_square)(x).backward()
    assert x.grad.item() == 6


@pytest.mark.parametrize("keep", KEEPERS.values(), ids=KEEPERS)
def test_a_kept_input_keeps_its_values_when_it_moves_to_new_storage(keep, leaf, custom):
    x = leaf([3])
    y = custom(lambda ctx, x: keep(ctx, x) or x * x, gradient_of_square)(x)
    x.set_tensor(leaf([5]))
    y.backward()
    assert x.grad.item() == 6


def test_a_saved_parameter_is_itself_in_backward(leaf, custom):
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return x * weight

    def backward(ctx, gradient):
        x, weight = ctx.saved_tensor()
        weight.main_grad.add_(gradient * x)
        return gradient * weight, None

    weight = nn.Parameter([3.0])
    weight.main_grad = gs.zeros([1])
    custom(forward, backward)(leaf([2], "float32"), weight).backward()
    assert weight.main_grad.item() == 2


def test_two_threads_may_be_in_the_same_backward(leaf, custom):
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def backward(ctx, gradient):
        mine, other = (second_in, first_out) if first_in.is_set() else (first_in, second_in)
        mine.set()
        other.wait(60)  # Only so that a deadlock ends.
        return gradient * ctx.saved_tensor()[0].cos()

    x = leaf(1)
    y = custom(lambda ctx, x: ctx.save_for_backward(x) or x.sin(), backward)(x)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(gs.grad, y, x, retain_graph=True)
        first.add_done_callback(lambda _: first_out.set())
        first_in.wait(60)
        second = pool.submit(gs.grad, y, x, retain_graph=True)
    assert_allclose([each.result()[0].item() for each in (first, second)], math.cos(1))


@dataclasses.dataclass(slots=True)
class Box:
    content: object


def in_a_layer(x):
    layer = nn.Layer()
    layer.weight = x
    return layer


@pytest.mark.parametrize("read", [lambda x: x * 1, lambda x: x[:], lambda x: x.item()])
@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (Box, lambda box: box.content),
        (lambda x: types.SimpleNamespace(all=[Box(x)]), lambda kept: kept.all[0].content),
        (lambda x: lambda: x, lambda closure: closure()),
        (in_a_layer, lambda layer: layer.weight),
    ],
)
def test_backward_may_not_read_an_overwritten_tensor_inside_an_object(pack, unpack, read, custom):
    square = custom(
        lambda ctx, x: setattr(ctx, "kept", pack(x)) or x * x,
        lambda ctx, gradient: 2 * gradient * read(unpack(ctx.kept)),
    )
    x = nn.Parameter([3.0])
    y = square(x)
    assert gs.grad(y, x, retain_graph=True)[0].item() == 6
    x.set_value(gs.zeros([1]))
    with pytest.raises(RuntimeError, match=r"inside an object, and set_value at .* overwritten"):
        y.backward()


def test_an_object_may_hold_state_that_changes(custom, leaf):
    state = types.SimpleNamespace(calls=gs.zeros([]), total=gs.zeros([], "float64"))

    def forward(ctx, x):
        ctx.state = state
        state.calls += 1
        return x * 2

    def backward(ctx, gradient):
        ctx.state.total.copy_(ctx.state.total + gradient)
        return gradient * 2

    twice = custom(forward, backward)
    twice(twice(leaf(1))).backward()
    assert (state.calls.item(), state.total.item()) == (2, 3)
