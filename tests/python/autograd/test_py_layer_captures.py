"""Tensors that a `PyLayer` uses without taking them as arguments get their gradient, or raise."""

import pytest

import gradsmith as gs
from gradsmith import to_tensor as T
from gradsmith.autograd import PyLayer, recompute

CAPTURED = r"not among its arguments.*apply.*detach"


class Checkpoint(PyLayer):
    """Gradient checkpointing by hand."""

    @staticmethod
    def forward(ctx, function, x):
        ctx.function = function
        ctx.save_for_backward(x)
        ctx.set_materialize_grads(False)
        return function(x)

    @staticmethod
    def backward(ctx, *gradients):
        x = ctx.saved_tensor()[0].detach().requires_grad_()
        with gs.enable_grad():
            results = ctx.function(x)
        results = results if isinstance(results, tuple) else (results,)
        pairs = [pair for pair in zip(results, gradients, strict=True) if pair[1] is not None]
        gs.autograd.backward(*map(list, zip(*pairs, strict=True)))
        return x.grad


def written_through_a_view(x, w):
    result = x * 1
    earlier = result[:]
    result[0] = w[0]
    return earlier


@pytest.mark.parametrize(
    "forward",
    [
        lambda x, w: x * w,
        lambda x, w: (x + w[::-1].exp().mean()).tanh(),
        lambda x, w: (x * 1).add_(w),
        lambda x, w: gs.concat([x, w])[1:3],
        lambda x, w: w,
        written_through_a_view,
    ],
)
@pytest.mark.parametrize("has_history", [False, True])
@pytest.mark.parametrize("input_is_constant", [False, True])
def test_a_captured_tensor_that_gets_no_gradient_raises(
    forward, has_history, input_is_constant, leaf, custom
):
    x, w = leaf([1, 2]).requires_grad_(not input_is_constant), leaf([3, 4])
    captured = w * 2 if has_history else w
    y = custom(lambda ctx, x: forward(x, captured), lambda ctx, gradient: gradient)(x)
    with pytest.raises(RuntimeError, match=CAPTURED):
        (y + w).backward()


@pytest.mark.parametrize(
    "forward",
    [
        lambda x, w: x * w.detach(),
        lambda x, w: x * (w.abs().max() / 4).detach(),
        lambda x, w: x * (w > 0),
        lambda x, w: x * w.sign() + gs.zeros_like(w),
        lambda x, w: x * w[0].item(),
        lambda x, w: [w.norm(), x * 1][1],
    ],
)
def test_a_captured_tensor_that_the_result_has_no_derivative_by_is_fine(forward, leaf, custom):
    x, w = leaf([1, 2]), leaf([3, 4])
    custom(lambda ctx, x: forward(x, w), lambda ctx, gradient: gradient)(x).backward()
    assert (x.grad.tolist(), w.grad) == ([1, 1], None)


def test_an_argument_may_be_reached_through_the_closure_too(leaf, custom):
    x, w = leaf(2), leaf(3)
    custom(lambda ctx, x, _: x * w, lambda ctx, g: (g * w, g * x))(x, w).backward()
    assert (x.grad.item(), w.grad.item()) == (3, 2)


def test_a_result_that_is_unused_or_has_no_gradient_asks_for_nothing(leaf, custom):
    def forward(ctx, x):
        ctx.mark_non_differentiable(marked := x * w)
        return x * 2, x * w, marked

    x, w = leaf(2), leaf(3)
    doubled, _, marked = custom(forward, lambda ctx, gradient, *_: gradient * 2)(x)
    (doubled + marked).backward()
    assert (x.grad.item(), w.grad) == (2, None)


@pytest.mark.parametrize("input_is_constant", [False, True])
@pytest.mark.parametrize(
    "wrapped",
    [
        Checkpoint.apply,
        lambda f, x: Checkpoint.apply(lambda x: Checkpoint.apply(f, x), x),
        lambda f, x: Checkpoint.apply(lambda x: recompute(f, x), x),
    ],
)
def test_an_inner_pass_gives_captured_tensors_their_gradients(wrapped, input_is_constant, leaf):
    x, w, v = leaf(2).requires_grad_(not input_is_constant), leaf(3), leaf(5)
    square = v * v
    wrapped(lambda x: x * w * square, x).backward()
    assert (w.grad.item(), v.grad.item()) == (50, 60)


def test_an_inner_pass_may_leave_out_a_result_that_nothing_used(leaf):
    x, w, v = leaf(2), leaf(3), leaf(5)
    Checkpoint.apply(lambda x: (x * w, x * v), x)[0].backward()
    assert (x.grad.item(), w.grad.item(), v.grad) == (3, 2, None)


def test_backward_may_add_to_the_grad_of_a_captured_parameter_itself(leaf, custom):
    def backward(ctx, gradient):
        if w.grad is None:
            w.grad = gradient * x
        else:
            w.grad += gradient * x
        return gradient * w

    x, w = leaf(2), leaf(3)
    for count in (1, 2):
        custom(lambda ctx, x: x * w, backward)(x).backward()
        assert w.grad.item() == 2 * count


@pytest.mark.parametrize("reaches_weight", [False, True])
def test_a_graph_that_forward_records_for_itself_must_reach_the_captured(
    reaches_weight, leaf, custom
):
    def forward(ctx, x):
        with gs.enable_grad():
            ctx.x = x.detach().requires_grad_()
            ctx.y = ctx.x * w
        return ctx.y * 1

    def backward(ctx, gradient):
        if not reaches_weight:
            return gs.grad(ctx.y, ctx.x, gradient)[0]
        ctx.y.backward(gradient)
        return ctx.x.grad

    x, w = leaf(2), leaf(3)
    y = custom(forward, backward)(x)
    if reaches_weight:
        y.backward()
        assert (x.grad.item(), w.grad.item()) == (3, 2)
    else:
        with pytest.raises(RuntimeError, match=CAPTURED):
            y.backward()


def test_grad_raises_only_if_it_needs_the_way_through_a_captured_tensor(leaf, custom):
    x, w = leaf(2), leaf(3)
    assert gs.grad(custom(lambda ctx, x: x * w, lambda ctx, g: g * w)(x), x)[0].item() == 3
    with pytest.raises(RuntimeError, match=CAPTURED):
        gs.grad(Checkpoint.apply(lambda x: x * w, x) + w, w)
    square = x * x
    with pytest.raises(RuntimeError, match=CAPTURED):
        gs.grad(Checkpoint.apply(lambda x: x * square, x), x)
    assert w.grad is None and x.grad is None


def test_a_captured_layer_is_found_under_auto_cast(custom):
    layer = gs.nn.Linear(2, 2)
    with gs.amp.auto_cast(dtype="bfloat16"):
        y = custom(lambda ctx, x: layer(x), lambda ctx, gradient: None)(T([[1.0, 2.0]]))
    with pytest.raises(RuntimeError, match=CAPTURED):
        y.backward()


@pytest.mark.parametrize("has_history", [False, True])
def test_a_saved_model_refuses_the_gradient_of_a_captured_tensor(has_history, tmp_path):
    class Model(gs.nn.Layer):
        def __init__(self):
            super().__init__()
            self.weight = gs.nn.Parameter(T([3.0]))

        def forward(self, x):
            factor = self.weight * 1 if has_history else self.weight
            return Checkpoint.apply(lambda x: x * factor, x) + self.weight

    gs.jit.save(Model(), tmp_path / "model", input_spec=[gs.static.InputSpec([1])])
    result = gs.jit.load(tmp_path / "model")(T([2.0]))
    assert result.item() == 9
    with pytest.raises(RuntimeError, match="the PyLayer Checkpoint has its backward in Python"):
        result.backward()
