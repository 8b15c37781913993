"""`jacobian`, `hessian`, `vjp` and `jvp`."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import to_tensor as T
from gradsmith.autograd import _derivatives, hessian, jacobian, jvp, vjp

SHAPES = [(), (1,), (3,), (2, 3), (0,), (2, 0)]


def check(tensor, expected):
    expected = np.asarray(expected, np.float64)
    assert_allclose(tensor.numpy(), expected, rtol=1e-12, atol=1e-12, strict=True)


def lists(nested):
    return tuple(map(lists, nested)) if isinstance(nested, tuple) else nested.tolist()


@pytest.fixture(params=["tensor", "function"])
def either_form(request, leaf):
    """Applies `jacobian` or `hessian` to a function of one array, in each of the two forms."""

    def apply(derivative, function, at, batch_axis=None):
        if request.param == "function":
            return derivative(function, T(at, "float64"), batch_axis)
        x = leaf(at)
        return derivative(function(x), x, batch_axis)

    return apply


@pytest.mark.parametrize("x_shape", SHAPES)
@pytest.mark.parametrize("y_shape", SHAPES)
def test_a_jacobian_has_the_outputs_axes_and_then_the_inputs(either_form, rng, y_shape, x_shape):
    at, weight = rng.normal(size=x_shape), rng.normal(size=y_shape + x_shape)
    axes = list(range(len(y_shape), weight.ndim))
    check(either_form(jacobian, lambda x: (T(weight) * x.sin()).sum(axes), at), weight * np.cos(at))


@pytest.mark.parametrize("batch", [0, 1, 4])
@pytest.mark.parametrize("x_shape", SHAPES[:4])
@pytest.mark.parametrize("y_shape", SHAPES[:4])
def test_a_batched_jacobian_has_the_batch_axis_once(either_form, rng, batch, y_shape, x_shape):
    at, weight = rng.normal(size=(batch, *x_shape)), rng.normal(size=y_shape + x_shape)
    spread = (slice(None), *[None] * len(y_shape))
    axes = list(range(1 + len(y_shape), 1 + weight.ndim))
    found = either_form(jacobian, lambda x: (T(weight) * x.sin()[spread]).sum(axes), at, 0)
    check(found, weight * np.cos(at)[spread])


@pytest.mark.parametrize("x_shape", SHAPES)
@pytest.mark.parametrize("y_shape", [[], [1], [1, 1]])
def test_a_hessian_has_the_inputs_axes_twice(either_form, rng, y_shape, x_shape):
    at, w = rng.normal(size=x_shape), rng.normal(size=x_shape)
    found = either_form(hessian, lambda x: (T(w) * x).sum().exp().reshape(y_shape), at)
    check(found, np.exp((w * at).sum()) * np.multiply.outer(w, w))


@pytest.mark.parametrize("x_shape", SHAPES[:4])
@pytest.mark.parametrize("y_shape", [[4], [4, 1]])
def test_a_batched_hessian_has_the_batch_axis_once(either_form, rng, y_shape, x_shape):
    at, w = rng.normal(size=(4, *x_shape)), rng.normal(size=x_shape)
    axes = tuple(range(1, at.ndim))
    found = either_form(hessian, lambda x: (T(w) * x).sum(axes).exp().reshape(y_shape), at, 0)
    check(found, np.multiply.outer(np.exp((w * at).sum(axes)), np.multiply.outer(w, w)))


def test_sequences_give_tuples_with_the_outputs_outermost(leaf):
    a, b = leaf(2), leaf([3, 5])
    y, z = a * b, a * a
    assert lists(jacobian([y, z], (a, b))) == (([3, 5], [[2, 0], [0, 2]]), (4, [0, 0]))
    assert lists(jacobian([y, z], a)) == ([3, 5], 4)
    assert lists(jacobian(z, [a])) == (4,)
    assert lists(jacobian(lambda a, b: [a * a], [a, b])) == ((4, [0, 0]),)
    assert lists(hessian(z * b[1], [a, b])) == ((10, [0, 4]), ([0, 4], [[0, 0], [0, 0]]))
    assert lists(hessian(z, [a])) == ((2,),)


def test_no_dependence_gives_zeros_of_the_inputs_dtype(leaf):
    x, other = leaf([1, 2], "float32"), leaf([3])
    for found in (jacobian(other * 2, x), jacobian(T([1.0]), x), jacobian(lambda _: other, x)):
        assert (found.tolist(), found.dtype) == ([[0, 0]], gs.float32)
    assert hessian(x.sum() * 3, x).tolist() == [[0, 0], [0, 0]]


def test_the_input_may_be_strided_a_result_or_the_output_itself(leaf):
    x = leaf([[1, 2], [3, 4]])
    column = x.T[0, ::-1]
    check(jacobian(column * column, column), np.diag([6, 2]))
    check(jacobian(x, x), np.eye(4).reshape(2, 2, 2, 2))
    check(jacobian(x.T, x), np.eye(4).reshape(2, 2, 2, 2).transpose(1, 0, 2, 3))


def test_the_graph_stays_usable_and_no_grad_changes(leaf):
    x, w = leaf([0.5, 1]), leaf(2)
    scale = w.exp()
    y = (x * scale).sin().sum()
    for mode in (gs.enable_grad, gs.no_grad):
        with mode():
            jacobian(y, x), hessian(y, x)
            for derivative in (jacobian, hessian, vjp, jvp):
                derivative(lambda a: (a * scale * y).sin().sum(), x)
    assert x.grad is None and w.grad is None
    y.backward()
    check(x.grad, math.exp(2) * np.cos(x.numpy() * math.exp(2)))


def test_derivatives_in_a_loss_reach_the_parameters(either_form, leaf):
    at, k = np.array([0.2, 0.7, 1.1]), leaf(1.5)
    slope = either_form(jacobian, lambda x: (k * x).sin(), at, 0)
    curvature = either_form(hessian, lambda x: (k * x).sin(), at, 0)
    (slope + curvature).sum().backward()
    sin, cos = np.sin(1.5 * at), np.cos(1.5 * at)
    check(k.grad, np.sum(cos - 1.5 * at * sin - 2 * 1.5 * sin - 1.5**2 * at * cos))


def test_jacobians_nest_in_both_forms(leaf):
    x = leaf(2)
    assert jacobian(hessian(x**4, x), x).item() == 48
    assert jacobian(jacobian(lambda a: a**4, x), x).item() == 48
    with gs.no_grad():
        assert jacobian(lambda a: hessian(lambda b: b**4, a), T(2.0)).item() == 48


def test_without_recording_an_output_with_history_still_has_derivatives(leaf):
    x = leaf(2)
    y = x**3
    with gs.no_grad():
        found = [jacobian(y, x), hessian(y, x)]
        with pytest.raises(RuntimeError, match=r"^jacobian: ys has no history, and recording is"):
            jacobian(x**3, x)
    assert [(each.item(), each.stop_gradient) for each in found] == [(12, True), (12, True)]


@pytest.mark.parametrize("derivative", [jacobian, hessian])
def test_an_input_that_stops_the_gradient_is_refused(derivative, leaf):
    x, frozen = leaf(1), T(2.0)
    with pytest.raises(RuntimeError, match=rf"^{derivative.__name__}: xs\[1\] has stop_gradient"):
        derivative(x * frozen, [x, frozen])


def test_products_match_the_jacobian(rng):
    a, b, da, db, u = (rng.normal(size=shape) for shape in [(2, 3), (3, 4), (2, 3), (3, 4), (2, 4)])
    slope = np.cos(a @ b)
    y, (by_a, by_b) = vjp(lambda a, b: (a @ b).sin(), [T(a), T(b)], T(u))
    check(y, np.sin(a @ b))
    check(by_a, (u * slope) @ b.T)
    check(by_b, a.T @ (u * slope))
    y, product = jvp(lambda a, b: (a @ b).sin(), [T(a), T(b)], [T(da), T(db)])
    check(y, np.sin(a @ b))
    check(product, slope * (da @ b + a @ db))


def test_products_are_nested_like_the_inputs_or_outputs_and_v_is_ones():
    def several(a, unused=None):
        return [a * a, a.sum(), T([7.0])]

    x = T([2.0, 3.0])
    outputs, product = vjp(several, x)
    assert isinstance(outputs, list) and product.tolist() == [5, 7]
    assert lists(vjp(several, [x, T(1.0)])[1]) == ([5, 7], 0)
    assert lists(jvp(several, [x, T(1.0)])[1]) == ([4, 6], 2, [0])
    assert jvp(gs.square, [x], [x])[1].tolist() == [8, 18]
    assert jvp(gs.floor, x)[1].tolist() == [0, 0]


@pytest.mark.parametrize("stop_gradient", [True, False])
def test_each_position_is_an_input_of_its_own(stop_gradient):
    x = T(3.0, stop_gradient=stop_gradient)
    assert lists(vjp(lambda a, b: a * b * b, [x, x])[1]) == (9, 18)
    assert jvp(lambda a, b: a * b * b, [x, x], [T(1.0), T(0.0)])[1].item() == 9
    assert lists(jacobian(lambda a, b: a * b * b, [x, x])) == (9, 18)
    assert vjp(lambda a: a * x, x)[1].item() == 3
    assert x.stop_gradient == stop_gradient


@pytest.mark.parametrize("product", [vjp, jvp])
def test_the_function_may_write_to_its_argument(product, leaf):
    for x in (T([2.0]), leaf([2])):
        assert lists(product(lambda a: a.multiply_(a), x)) == ([4], [4])
        assert (x.tolist(), x.inplace_version) == ([2], 0)


@pytest.mark.parametrize("product", [vjp, jvp])
def test_products_work_without_recording_and_then_have_no_history(product, leaf):
    with gs.no_grad():
        found = product(lambda a: a**3, leaf(2))
        assert not gs.is_grad_enabled()
    assert [(each.item(), each.stop_gradient) for each in found] == [(8, True), (12, True)]


@pytest.mark.parametrize("product", [vjp, jvp])
def test_products_are_differentiable_by_inputs_vectors_and_parameters(product, leaf):
    x, v, w = leaf(2), leaf(5), leaf(7)
    y, found = product(lambda a: w * a**3, x, v)
    assert [each.item() for each in gs.grad(found, [x, v, w])] == [420, 84, 60]
    assert gs.grad(y, x)[0].item() == 84


@pytest.mark.parametrize("mode", [gs.enable_grad, gs.no_grad])
@pytest.mark.parametrize("inner", [vjp, jvp])
@pytest.mark.parametrize("outer", [vjp, jvp])
def test_products_nest(mode, outer, inner):
    x, v = T([1.0, 2.0]), T([3.0, 5.0])
    with mode():
        assert lists(outer(lambda a: inner(lambda b: b**3, a)[1], x, v)) == ([3, 12], [18, 60])
        # The inner derivative is by b alone, though b has the value of a.
        assert outer(lambda a: a * inner(lambda b: a + b, a)[1], x, v)[1].tolist() == [3, 5]


@pytest.mark.parametrize("shape", [[], [0], [2, 0]])
@pytest.mark.parametrize("product", [vjp, jvp])
def test_products_take_0d_and_empty_tensors(product, shape):
    check(product(gs.exp, gs.zeros(shape, "float64"))[1], np.ones(shape))


def test_jvp_gets_no_nan_from_its_seed():
    x = T([0.0, 4.0, -1.0])
    assert_array_equal(jvp(gs.sqrt, x)[1].numpy(), [np.inf, 0.25, np.nan])
    assert jvp(lambda a: gs.where(a > 0, a.sqrt(), 0), x)[1].tolist() == [0, 0.25, 0]
    assert jvp(gs.prod, x)[1].item() == -4


def test_jvp_leaves_the_random_stream_alone():
    expected = gs.rand([3]).tolist()
    gs.seed(0)
    jvp(gs.sin, T([1.0]))
    assert gs.rand([3]).tolist() == expected


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_jvp_does_not_take_rounding_for_a_fault(dtype, rng):
    for _ in range(50):
        x, v = (T(rng.normal(size=5), dtype) for _ in range(2))
        assert abs(jvp(lambda a: F.softmax(a).sum(), x, v)[1].item()) < 0.05
        found = jvp(lambda a: a.astype("bfloat16").sin().astype(dtype), x, v)[1]
        at, tangent = x.astype("float64").numpy(), v.astype("float64").numpy()
        assert_allclose(found.astype("float64").numpy(), np.cos(at) * tangent, atol=0.05)


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
def test_jvp_does_not_take_a_saturated_softmax_for_a_fault(dtype):
    v = T([1.0, -0.5], dtype)
    for lead in range(5, 60):
        found = jvp(lambda a: F.log_softmax(a)[0], T([lead, 0], dtype), v)[1]
        assert found.item() == pytest.approx(1.5 / (1 + math.exp(lead)), abs=0.01)


def test_jvp_does_not_take_underflow_for_a_fault():
    x, v = T(1.0, "float16"), T(2.0**14, "float16")
    assert jvp(lambda a: a * 2.0**-14 * 2.0**-14, x, v)[1].item() == 2.0**-14


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
@pytest.mark.parametrize(("lost", "at"), [(1, -9.0), (1, 1.0), (0.25, 1.0)])
def test_jvp_refuses_a_backward_pass_that_drops_its_history(monkeypatch, dtype, lost, at):
    passes = []

    def lossy_grad(*arguments, **options):
        found = gs.grad(*arguments, **options)
        passes.append(found)
        if len(passes) > 1:
            return found
        return [g.detach() if lost == 1 else gs.lerp(g, g.detach(), lost) for g in found]

    monkeypatch.setattr(_derivatives, "grad", lossy_grad)
    with pytest.raises(RuntimeError, match=r"^jvp: the backward pass of func is not differentia"):
        jvp(gs.exp, T([at, at - 1], dtype))


@pytest.mark.parametrize("derivative", [jacobian, hessian, vjp, jvp])
@pytest.mark.parametrize(
    ("function", "xs", "error", "message"),
    [
        (gs.sum, 1.0, TypeError, "xs must be a tensor or a sequence of them, got float"),
        (gs.sum, [], ValueError, "xs must hold at least one tensor"),
        (gs.sum, T([1]), TypeError, "xs must be a float tensor, got int64"),
        (gs.add, [T(1.0), None], TypeError, r"xs\[1\] must be a float tensor, got NoneType"),
        (gs.argmax, T([1.0]), TypeError, "the function's result must be a float tensor, got int64"),
        (lambda x: None, T(1.0), TypeError, "the function's result must be a tensor or a seq"),
        (3, T(1.0), TypeError, "(func|ys) must be .* got int"),
    ],
)
def test_bad_functions_and_inputs_are_refused(derivative, function, xs, error, message):
    with gs.no_grad():
        with pytest.raises(error, match=f"^{derivative.__name__}: {message}"):
            derivative(function, xs)
        assert not gs.is_grad_enabled()


@pytest.mark.parametrize("derivative", [jacobian, hessian])
@pytest.mark.parametrize(
    ("y_shape", "x_shape", "batch_axis", "error", "message"),
    [
        ([2], [2], 1, ValueError, "batch_axis must be None or 0, got 1"),
        ([2], [2], False, TypeError, "batch_axis must be None or 0, got False"),
        ([2], [3], 0, ValueError, r"with batch_axis=0 .* got shapes \[2\], \[3\]"),
        ([], [], 0, ValueError, r"with batch_axis=0 .* got shapes \[\], \[\]"),
        ([1] * 9, [1] * 9, None, ValueError, "the result would have 18 axes"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(
    derivative, y_shape, x_shape, batch_axis, error, message
):
    with pytest.raises(error, match=f"^{derivative.__name__}: {message}"):
        derivative(lambda x: x.sum().expand(y_shape), gs.ones(x_shape), batch_axis)


def test_hessian_wants_one_number(leaf):
    x = leaf([[1, 2], [3, 4]])
    with pytest.raises(ValueError, match=r"^hessian: .* one number, got shape \[2\]"):
        hessian(x.sum(1), x)
    with pytest.raises(ValueError, match=r"^hessian: .* for each row .* got shape \[2, 2\]"):
        hessian(x * x, x, batch_axis=0)
    with pytest.raises(TypeError, match=r"^hessian: the output must be one tensor, got list"):
        hessian([x.sum()], x)


@pytest.mark.parametrize("product", [vjp, jvp])
@pytest.mark.parametrize(
    ("v", "error", "message"),
    [
        (T([1.0]), ValueError, r"v must have the shape of its \w+, \[2\], got \[1\]"),
        ([T([1.0, 2.0])] * 2, ValueError, r"v must have one tensor for each \w+, so 1, got 2"),
        ([1.0, 2.0], TypeError, r"v\[0\] must be a float tensor, got float"),
    ],
)
def test_a_vector_that_does_not_fit_is_refused(product, v, error, message):
    with pytest.raises(error, match=f"^{product.__name__}: {message}"):
        product(gs.sin, T([1.0, 2.0]), v)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("derivative", [jacobian, hessian])
@pytest.mark.parametrize(
    "mix", [lambda x: x - x.mean(0), lambda x: x.flip(0), lambda x: F.softmax(x, 0)]
)
def test_rows_of_a_batch_that_affect_each_other_raise(dtype, derivative, mix, rng):
    x = T(rng.normal(size=(4, 3)), dtype)
    assert derivative(lambda x: F.softmax(x, 1).square().sum(1), x, 0).shape[0] == 4
    with pytest.raises(ValueError, match="depends on other rows of input 0"):
        derivative(lambda x: mix(x).square().sum(1), x, 0)
