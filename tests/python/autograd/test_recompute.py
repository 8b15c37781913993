"""`recompute` changes the memory that a graph holds, and nothing else."""

import contextlib
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import nn
from gradsmith import to_tensor as T
from gradsmith.autograd import gradcheck, recompute


def wave(x):
    return (x * 2).sin()


def wave_slope(x):
    return 2 * math.cos(2 * x)


def nested(depth, function):
    return function if depth == 0 else lambda *args: recompute(nested(depth - 1, function), *args)


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("argument_is_constant", [False, True])
def test_arguments_and_captured_parameters_get_their_gradients(
    depth, argument_is_constant, leaf, rng, finite_differences
):
    def model(data, weight):
        return np.sin(np.tanh(data @ weight) @ weight).sum()

    data, weight = rng.normal(size=(2, 3)), rng.normal(size=(3, 3))
    x, w = T(data, stop_gradient=argument_is_constant), leaf(weight)
    nested(depth, lambda x: ((x @ w).tanh() @ w).sin())(x).backward()
    assert_allclose(w.grad.numpy(), finite_differences(lambda w: model(data, w), weight), atol=1e-7)
    if not argument_is_constant:
        expected = finite_differences(lambda x: model(x, weight), data)
        assert_allclose(x.grad.numpy(), expected, atol=1e-7)


def with_writes(x, w):
    h = (x * w).clone()
    h[1:].multiply_(h[:-1])
    h[[0]] = w[1].exp()
    return h.tanh_() * x


@pytest.mark.parametrize(
    "function",
    [
        with_writes,
        lambda x, w: gs.concat((x * w).split(3)[::-1]).softmax().log()[1:].max(),
        lambda x, w: recompute(wave, recompute(gs.multiply, x.exp(), w).sin()).tanh() * w,
        lambda x, w: gs.grad(wave(x * w), x, create_graph=True)[0].square(),
    ],
)
def test_every_order_matches_finite_differences(function, leaf):
    inputs = [leaf([0.1, 0.5, -0.3]), leaf([0.7, -0.2, 0.4])]
    assert gradcheck(lambda x, w: recompute(function, x, w), inputs, order=2)


def test_a_layer_trains_as_it_does_without():
    net = nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.Linear(4, 2), nn.Tanh())
    x = gs.randn([5, 3])
    optimizer = gs.optimizer.SGD(0.1, net.parameters())
    for _ in range(3):
        expected = gs.grad(net(x), net.parameters())
        optimizer.clear_grad()
        recompute(net, x, use_reentrant=False).backward()
        assert [each.grad.tolist() for each in net.parameters()] == [g.tolist() for g in expected]
        optimizer.step()


def test_arguments_and_results_may_be_anything(leaf):
    def function(pair, *, function):
        return {"y": [function(pair[0]) * pair[1]], "same": pair[0], "index": pair[0].argmax()}

    x = leaf([1])
    result = recompute(function, (x, 3), function=wave)
    assert result["same"] is x and result["index"].item() == 0
    assert gs.grad(result["y"], x)[0].item() == pytest.approx(3 * wave_slope(1))


def test_a_list_argument_may_grow_afterwards(leaf):
    x = leaf([1])
    features = [x]
    features.append(recompute(lambda features: wave(gs.concat(features)), features))
    features[-1].backward()
    assert x.grad.item() == pytest.approx(wave_slope(1))


def test_the_function_runs_once_more_for_each_pass_that_needs_it(leaf):
    x, other, runs = leaf(1), leaf(1), []
    y = recompute(lambda x: runs.append(1) or wave(wave(x)), x) * other
    gs.grad(y, other, retain_graph=True)
    assert len(runs) == 1
    y.backward(retain_graph=True)
    y.backward()
    assert len(runs) == 3
    assert x.grad.item() == pytest.approx(2 * wave_slope(math.sin(2)) * wave_slope(1))
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


def test_independent_results_may_have_a_pass_each(leaf):
    x, y = leaf(1), leaf(2)
    for result in recompute(lambda: (wave(x), wave(y))):
        result.backward()
    assert [x.grad.item(), y.grad.item()] == pytest.approx([wave_slope(1), wave_slope(2)])


def test_without_recording_it_is_a_plain_call(leaf):
    with gs.no_grad():
        assert recompute(wave, leaf(0)).stop_gradient
    with pytest.raises(TypeError, match=r"recompute: .*callable"):
        recompute(leaf(0))


@pytest.mark.parametrize("hooked", ["intermediate", "argument", "captured"])
def test_a_hook_that_the_function_registers_applies_once(hooked, leaf):
    def function(h):
        product = h * 2
        tensor = {"intermediate": product, "argument": h, "captured": x}[hooked]
        tensor.register_hook(lambda gradient: -gradient)
        return product.sin()

    x = leaf(1)
    recompute(function, x * 1).backward()
    assert x.grad.item() == pytest.approx(-wave_slope(1))


def test_a_pass_that_the_function_runs_adds_to_grad_once(leaf):
    def function(x):
        (w * 3).backward()
        return wave(x)

    w = leaf(1)
    with pytest.warns(RuntimeWarning, match="saves no memory.* calls backward"):
        recompute(function, leaf(1)).backward()
    assert w.grad.item() == 3


def test_a_captured_tensor_that_the_function_writes_to_is_written_once(leaf):
    x, total = leaf(1), T(0, "float64")

    def function(x):
        y = wave(x)
        total.add_(y)
        return y

    with pytest.warns(RuntimeWarning, match="saves no memory.* add_ at "):
        (recompute(function, x) + total).backward()
    assert [total.item(), x.grad.item()] == pytest.approx([math.sin(2), 2 * wave_slope(1)])


def test_a_custom_layer_inside_gets_its_saved_tensors_back(leaf, custom):
    sine = custom(
        lambda ctx, x: ctx.save_for_backward(x) or x.sin(),
        lambda ctx, gradient: gradient * ctx.saved_tensor()[0].cos(),
    )
    x, runs = leaf(1), []
    y = recompute(lambda x: runs.append(1) or sine(x * 2), x)
    (slope,) = gs.grad(y, x, create_graph=True)
    assert len(runs) == 2 and slope.item() == pytest.approx(wave_slope(1))
    assert gs.grad(slope, x)[0].item() == pytest.approx(-4 * math.sin(2))


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(
    "draw",
    [
        lambda: gs.rand([50]) + gs.randn([50]),
        lambda: gs.bernoulli(gs.full([50], 0.5)),
        lambda: gs.randperm(50) * gs.randint(0, 9, [50]),
        lambda: gs.empty([50]).uniform_(),
        lambda: (gs.seed(5), gs.rand([50]))[1],
    ],
)
def test_random_numbers_are_replayed_and_the_stream_is_left_alone(draw, depth, leaf):
    noise, _, following = draw(), gs.rand([1]), gs.rand([4])
    gs.seed(0)
    x = leaf(np.ones(50))
    y = nested(depth, lambda x: x * draw())(x)
    gs.rand([1])
    y.backward()
    assert x.grad.tolist() == noise.tolist() and gs.rand([4]).tolist() == following.tolist()


@pytest.mark.parametrize("casts_forward", [False, True])
@pytest.mark.parametrize("casts_backward", [False, True])
def test_the_second_run_has_the_auto_cast_of_the_first(casts_forward, casts_backward, leaf):
    def function(x):
        product = x @ x
        dtypes.append(product.dtype)
        return product.square()

    x, dtypes = leaf([[2]], "float32"), []
    low = gs.amp.auto_cast(dtype="bfloat16")
    with low if casts_forward else contextlib.nullcontext():
        y = recompute(function, x)
    with low if casts_backward else contextlib.nullcontext():
        y.backward()
        assert (x @ x).dtype == ("bfloat16" if casts_backward else "float32")
    assert dtypes == ["bfloat16" if casts_forward else "float32"] * 2 and x.grad.item() == 32


@pytest.mark.parametrize(
    "function",
    [
        lambda x, run: wave(x + run),
        lambda x, run: wave(x.exp() if run else x),
        lambda x, run: x * 1 if run else wave(x),
        lambda x, run: wave(x.expand([run + 1, 1])),
        lambda x, run: wave(x.astype("float32" if run else "float64")),
        lambda x, run: x * gs.rand([1]),
    ],
)
def test_a_function_that_runs_differently_is_an_error(function, leaf):
    x, runs = leaf([1]), iter(range(2))
    y = recompute(lambda x: function(x, next(runs)), x, preserve_rng_state=False)
    with pytest.raises(RuntimeError, match=r"recompute at .*test_recompute.py.* ran differently"):
        y.backward()
    assert x.grad is None


@pytest.mark.parametrize(
    ("changed", "words"),
    [("argument", r"recompute at .* add_ at "), ("captured", "ran differently")],
)
def test_a_write_between_the_runs_is_an_error(changed, words, leaf):
    h, offset = leaf(1) * 1, T(1.0)
    y = recompute(lambda h: wave(h + offset), h)
    (h if changed == "argument" else offset).add_(1)
    with pytest.raises(RuntimeError, match=words):
        y.backward()


def test_a_write_to_what_the_function_saved_is_still_caught(leaf):
    def function(x):
        h = x * 2
        return h.sin() + h.zero_()

    with pytest.raises(RuntimeError, match=r"sin at .* zero_ at "):
        recompute(function, leaf(1)).backward()


def test_a_function_that_writes_to_its_argument_keeps_its_tensors(leaf):
    x = leaf(0.5)
    h = x * 1
    with pytest.warns(RuntimeWarning, match="saves no memory.* scale_ at "):
        recompute(lambda h: wave(h.scale_(2)), h).backward()
    assert h.item() == 1 and x.grad.item() == pytest.approx(2 * wave_slope(1))


def test_a_pass_can_be_repeated_after_the_second_run_failed(leaf):
    x, divisors = leaf(1), iter([1, 0, 1])
    y = recompute(lambda x: wave(x * (1 / next(divisors))), x)
    with pytest.raises(ZeroDivisionError):
        y.backward()
    y.backward()
    assert x.grad.item() == pytest.approx(wave_slope(1))


@pytest.mark.unsanitized("it measures resident memory")
def test_activations_are_freed_and_only_one_block_s_come_back_at_a_time(run_python):
    # Without recompute, the graph holds 400 tensors of 1 MiB.
    run_python("""
        def peak():
            with open("/proc/self/status") as status:
                return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024

        def block(h):
            for _ in range(20):
                h = h.sin()
            return h

        h = x = gs.zeros([2**18])
        x.stop_gradient = False
        before = peak()
        for _ in range(20):
            h = gs.autograd.recompute(block, h)
        h.backward(retain_graph=True)
        h.backward()
        assert (x.grad == 2).all() and peak() - before < 100, peak() - before
    """)
