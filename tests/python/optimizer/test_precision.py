"""Master weights, and optimizer state when a parameter changes under it."""

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.amp import auto_cast
from gradsmith.optimizer import SGD, Adam

# With a constant gradient of 1, each step of either optimizer is the learning rate.
both = pytest.mark.parametrize("kind", [SGD, Adam])
SMALL = 2.0**-13  # A quarter of float16's spacing below 1.


def ones(dtype, size=1):
    return nn.Parameter(gs.ones([size], dtype))


def descend(optimizer, parameter, steps=1, slope=1.0):
    for _ in range(steps):
        parameter.backward(gs.full(parameter.shape, slope, parameter.dtype))
        optimizer.step()
        optimizer.clear_grad()


@both
@pytest.mark.parametrize(
    ("dtype", "rate"),
    [("float16", SMALL), ("bfloat16", 2**-10), ("float8_e4m3fn", 2**-6), ("float8_e5m2", 2**-6)],
)
@pytest.mark.parametrize("multi_precision", [False, True])
def test_small_updates_add_up_only_in_a_master_weight(kind, dtype, rate, multi_precision):
    weight = ones(dtype)
    descend(kind(rate, parameters=[weight], multi_precision=multi_precision), weight, 16)
    assert weight.dtype == dtype and weight.item() == 1 - 16 * rate * multi_precision


def test_weight_decay_acts_on_the_master_weight():
    weight = ones("bfloat16")
    descend(SGD(0.001, [weight], weight_decay=1, multi_precision=True), weight, 500, slope=0)
    assert weight.item() == pytest.approx(0.999**500, abs=2**-9)


@both
def test_a_wide_parameter_keeps_its_own_precision(kind):
    weight = ones("float64")
    descend(kind(1e-10, parameters=[weight], multi_precision=True), weight)
    assert weight.item() == pytest.approx(1 - 1e-10, abs=1e-15)


WRITES = {
    "set_value": lambda layer: layer.weight.set_value(np.array([3], "float16")),
    "set_tensor": lambda layer: layer.weight.set_tensor(gs.full([1], 3, "float16")),
    "set_state_dict": lambda layer: layer.set_state_dict({"weight": np.array([3], "float16")}),
    "initializer": lambda layer: nn.initializer.Constant(3)(layer.weight),
    "detached view": lambda layer: layer.weight.detach()[:1].fill_(3),
}


@both
@pytest.mark.parametrize("write", WRITES)
def test_the_master_weight_follows_a_write(kind, write):
    layer = nn.Layer()
    layer.weight = ones("float16")
    optimizer = kind(0.25, parameters=[layer.weight], multi_precision=True)
    descend(optimizer, layer.weight)
    WRITES[write](layer)
    descend(optimizer, layer.weight)
    assert layer.weight.item() == 2.75


@both
@pytest.mark.parametrize("mode", [auto_cast(False), auto_cast(level="O2", use_promote=False)])
def test_elements_that_a_write_leaves_equal_keep_their_sum(kind, mode):
    weight = ones("float16", 2)
    optimizer = kind(SMALL, parameters=[weight], multi_precision=True)
    with mode:
        for _ in range(16):
            weight.detach()[1] = 0
            descend(optimizer, weight)
    assert weight.tolist() == [1 - 16 * SMALL, -SMALL]


@both
def test_parameters_on_one_buffer_keep_their_sums(kind):
    buffer = gs.ones([2], "float16")
    parts = [buffer[:1].detach(), buffer[1:].detach()]
    for part in parts:
        part.stop_gradient = False
        part.backward()
    optimizer = kind(SMALL, parameters=parts, multi_precision=True)
    for _ in range(16):
        optimizer.step()
    assert buffer.tolist() == [1 - 16 * SMALL] * 2


@both
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_auto_cast_does_not_round_a_float32_step(kind, dtype):
    weight = ones("float32")
    optimizer = kind(SMALL, parameters=[weight])
    with auto_cast(level="O2", dtype=dtype, use_promote=False):
        descend(optimizer, weight, 3)
    assert weight.item() == pytest.approx(1 - 3 * SMALL, abs=1e-7)


@pytest.mark.parametrize("multi_precision", [False, True])
@pytest.mark.parametrize("old", ["float8_e5m2", "float16", "float32", "float64"])
@pytest.mark.parametrize("new", ["float8_e5m2", "float16", "float32", "float64"])
def test_adams_moments_survive_a_change_of_dtype(old, new, multi_precision):
    weight = ones(old)
    optimizer = Adam(0.75, 0.5, parameters=[weight], multi_precision=multi_precision)
    descend(optimizer, weight)
    weight.set_tensor(gs.zeros([1], new))
    descend(optimizer, weight, slope=-1)
    # The mean is (0.5 * 0.5 - 0.5) / (1 - 0.5**2), and that of the squares 1.
    assert weight.dtype == new and weight.item() == pytest.approx(0.75 / 3, rel=1e-5)


@both
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("multi_precision", [False, True])
@pytest.mark.parametrize(("old", "new"), [(1, 3), (3, 1), (0, 2), (2, 0)])
def test_a_change_of_shape_starts_the_state_again(kind, dtype, multi_precision, old, new):
    weight = ones(dtype, old)
    optimizer = kind(0.25, parameters=[weight], multi_precision=multi_precision)
    descend(optimizer, weight)
    weight.set_tensor(gs.ones([new], dtype))
    descend(optimizer, weight, slope=-1)
    assert weight.tolist() == pytest.approx([1.25] * new)


@both
def test_multi_precision_must_be_a_bool(kind):
    with pytest.raises(TypeError, match=f"^{kind.__name__}: 'multi_precision' must be a bool"):
        kind(parameters=[ones("float16")], multi_precision="float32")
