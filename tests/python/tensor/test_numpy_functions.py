"""NumPy's functions and matplotlib take tensors, and none of them drops a gradient quietly."""

import collections

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs

MAKE_FLOATS = {
    "sum": np.sum,
    "mean": np.mean,
    "keyword": lambda x: np.std(a=x),
    "dot": lambda x: np.dot(np.ones(2), x),
    "stack": lambda x: np.stack([np.ones(2), x]),
    "deque": lambda x: np.concatenate(collections.deque([gs.ones([1]), x])),
    "norm": np.linalg.norm,
    "where": lambda x: np.where([True, False], x, 0),
    "einsum": lambda x: np.einsum("i,i", x, x),
    "reshape": lambda x: np.reshape(x, [2, 1]),
    "split": lambda x: np.split(x, 2)[0],
    "fft": lambda x: np.fft.fft(x).real,
    "full_like": lambda x: np.full_like(gs.ones([2]), x),
    "ufunc": np.exp,
    "ufunc of a scalar": lambda x: np.sqrt(x[0]),
    "second operand": lambda x: np.maximum(gs.zeros([2]), x),
    "matmul": lambda x: np.matmul(np.eye(2), x),
    "reduce": np.add.reduce,
    "sum of a list": lambda x: np.sum([x[0], x[1]]),
    "mean of a list": lambda x: np.mean([x, x], axis=0),
    "masked": np.ma.sum,
}
every_float_maker = pytest.mark.parametrize("function", MAKE_FLOATS.values(), ids=MAKE_FLOATS)


def test_a_term_that_numpy_sums_is_not_left_out_of_the_gradient(leaf):
    x = leaf([1, 2])
    with pytest.raises(RuntimeError, match=r"sum: .*needs a gradient.*NumPy.*detach\(\)"):
        (x.sum() + np.sum(x * x)).backward()
    assert x.grad is None


@every_float_maker
def test_floats_are_not_made_from_a_tensor_that_needs_a_gradient(function, leaf):
    for x in (leaf([1, 2]), leaf([1, 2]).square()):
        with pytest.raises(RuntimeError, match="needs a gradient"):
            function(x)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_nor_are_narrow_floats(dtype, leaf):
    for function in (np.sum, np.negative):
        with pytest.raises(RuntimeError, match="needs a gradient"):
            function(leaf([1, 2], dtype))


@every_float_maker
def test_floats_are_made_where_there_is_no_gradient_to_lose(function, leaf):
    x = leaf([1, 2]).square()
    expected = function(np.array([1.0, 4.0]))
    assert_allclose(function(x.detach()), expected)
    with gs.no_grad():
        assert_allclose(function(x), expected)
    x.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="needs a gradient"):
        function(x)
    x.backward()
    assert_allclose(function(x), expected)


def test_one_way_to_a_leaf_is_a_gradient_to_lose(leaf):
    spent = leaf([1, 2]).square()
    spent.backward()
    with pytest.raises(RuntimeError, match="needs a gradient"):
        np.sum(spent + leaf([1, 2]))


@pytest.mark.parametrize(
    "function",
    [
        *(np.argmax, np.argsort, np.all, np.isfinite, np.shape, np.count_nonzero, np.array2string),
        *(np.zeros_like, np.round, np.sign, np.floor, np.copy, np.array, np.asarray),
        lambda x: np.full_like(x, 3),
        lambda x: np.histogram(x)[1],
        lambda x: np.greater(x, 2),
        lambda x: np.allclose(x, [1.25, 2, 4]),
        lambda x: np.isclose([x, x], 2),
        lambda x: np.argmin([x[1], x[0]]),
        lambda x: np.array([x, x]),
    ],
)
def test_a_result_that_carries_no_gradient_is_given(function, leaf):
    values = np.array([1.25, 2, 4])
    assert_array_equal(function(leaf(values)), function(values), strict=True)


def test_numpys_assertions_take_a_tensor_that_needs_a_gradient(leaf):
    x = leaf([1, 2]) * 2
    checks = [assert_allclose, assert_array_equal, np.testing.assert_almost_equal]
    for check in (*checks, np.testing.assert_array_almost_equal):
        check(x, np.array([2.0, 4.0]))
        with pytest.raises(AssertionError):
            check(x, np.array([2.0, 5.0]))


def test_an_arrays_operators_pass_the_gradient_on(leaf):
    x, total = leaf([1, 2]), np.zeros(2)
    total += np.float64(2) * x + np.eye(2) @ x
    total.backward()
    assert x.grad.tolist() == [3, 3]


def test_a_ufunc_gives_numpys_own_types():
    assert type(np.exp(gs.zeros([]))) is np.float32 and type(np.exp(gs.zeros([1]))) is np.ndarray
    assert np.add(np.ma.array([1, 2], mask=[0, 1]), gs.ones([2])).tolist() == [2, None]


def test_to_tensor_refuses_a_list_whose_gradient_it_would_drop(leaf):
    x = leaf([1, 2]).square()
    for stop_gradient in (True, False):
        with pytest.raises(RuntimeError, match=r"to_tensor: .*stack.*detach"):
            gs.to_tensor([[0, x[1]]], stop_gradient=stop_gradient)
    assert gs.to_tensor([x[0], x[1]], "int32").tolist() == [1, 4]
    with gs.no_grad():
        assert gs.to_tensor([x[0], x[1]]).tolist() == [1, 4]
    x.backward()
    assert gs.to_tensor([x[0], x[1]]).stop_gradient


@pytest.fixture
def new_axes():
    figure = pytest.importorskip("matplotlib.figure")
    return lambda: figure.Figure().add_subplot()


@pytest.mark.parametrize(
    "drawn",
    [
        lambda axes, w: [line.get_xydata() for line in axes.plot(w)],
        lambda axes, w: axes.plot(w[0])[0].get_xydata(),
        lambda axes, w: axes.plot([w.sum(), w.max()])[0].get_xydata(),
        lambda axes, w: axes.hist(w, bins=4)[0],
        lambda axes, w: [bar.get_height() for bar in axes.bar([0, 1], w[0])],
        lambda axes, w: axes.scatter(w[0], w[1], c=w[2]).get_offsets(),
        lambda axes, w: axes.imshow(w).get_array(),
        lambda axes, w: [line.get_ydata() for line in axes.boxplot(w)["medians"]],
    ],
    ids=["lines", "line", "list", "hist", "bar", "scatter", "imshow", "boxplot"],
)
def test_matplotlib_draws_a_parameter_as_it_does_an_array(drawn, new_axes):
    values = np.array([[1.0, 2], [4, 8], [3, 5]])
    assert_array_equal(drawn(new_axes(), gs.nn.Parameter(values)), drawn(new_axes(), values))
