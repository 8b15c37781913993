"""`set_value`, which writes to a tensor's memory, and `set_tensor`, which gives it new memory."""

import weakref

import numpy as np
import pytest
from array_cases import DTYPES, FLOATS, assert_same_bits, counting, random_bits

import gradsmith as gs
from gradsmith import to_tensor as T

with_both = pytest.mark.parametrize("setter", [gs.Tensor.set_value, gs.Tensor.set_tensor])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
@pytest.mark.parametrize("wrap", [T, np.asarray])
def test_set_value_copies_into_the_memory_that_views_share(dtype, shape, wrap, rng):
    a, x = random_bits(rng, shape, dtype), gs.zeros(shape, dtype)
    view, source = x.T, wrap(a.T.copy()).T
    x.set_value(source)
    source[...] = 0
    assert_same_bits(x, a)
    assert_same_bits(view, a.T)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
def test_set_tensor_takes_over_shape_and_dtype_and_leaves_views_behind(dtype, shape, rng):
    a, x = random_bits(rng, shape, dtype), T([1.0, 2])
    view, source = x[::-1], T(a.T).T
    x.set_tensor(source)
    source.zero_()
    assert_same_bits(x, a)
    assert x.is_contiguous() and view.tolist() == [2, 1]


@pytest.mark.parametrize("dtype", DTYPES)
def test_set_value_refuses_every_other_dtype_and_shape(dtype):
    x = gs.ones([2], dtype)
    for other in set(DTYPES) - {dtype}:
        with pytest.raises(TypeError, match=f"set_value.*{other}"):
            x.set_value(gs.zeros([2], other))
    for shape in [], [1], [1, 2]:
        with pytest.raises(ValueError, match="set_value"):
            x.set_value(gs.zeros(shape, dtype))
    assert x.tolist() == [1, 1] and x.inplace_version == 0


@pytest.mark.parametrize("source", [np.ones(2), [1.0], 1.0, None, T([1]), T([True])])
def test_a_refused_set_tensor_changes_nothing(source, leaf):
    x = leaf([1, 2])
    y = (x * x).sum()
    with pytest.raises(TypeError, match="set_tensor"):
        x.set_tensor(source)
    y.backward()
    assert x.tolist() == [1, 2] and x.grad.tolist() == [2, 4] and x.inplace_version == 0


def test_the_setters_do_not_import_numpy(run_python):
    code = f"""
        import sys
        for dtype in {DTYPES}:
            x, y = gs.zeros([2], dtype), gs.zeros([])
            x.set_value(gs.ones([2], dtype))
            y.set_tensor(x)
            assert y.tolist() == [1, 1]
        print("numpy" in sys.modules)
    """
    assert run_python(code).stdout == "False\n"


@with_both
@pytest.mark.parametrize("select", [lambda x: x, lambda x: x.T, lambda x: x[::-1]])
def test_the_source_may_be_the_target_or_overlap_it(setter, select):
    a = counting((200, 200))
    x = T(a)
    setter(x, select(x))
    assert_same_bits(x, select(a))
    assert x.inplace_version == 1


@with_both
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_leaf_keeps_its_grad_and_hooks_and_the_source_gets_nothing(setter, dtype, leaf):
    x, source = leaf([1, 2], dtype), leaf([3, 4], dtype)
    x.register_hook(lambda grad: grad * 2)
    x.backward()
    setter(x, source * 1)
    assert x.is_leaf and not x.stop_gradient and x.grad.tolist() == [2, 2]
    x.backward()
    assert x.tolist() == [3, 4] and x.grad.tolist() == [4, 4] and source.grad is None


@with_both
def test_a_constant_stays_one(setter, leaf):
    x = gs.zeros([2], "float64")
    setter(x, leaf([1, 2]))
    assert x.stop_gradient


@with_both
def test_a_parameter_stays_what_its_layer_and_optimizer_hold(setter):
    layer = gs.nn.Linear(2, 1, bias_attr=False)
    weight, optimizer = layer.weight, gs.optimizer.SGD(0.5, parameters=layer.parameters())
    setter(weight, T([[1.0], [2]]))
    layer(T([[2.0, 8]])).backward()
    optimizer.step()
    assert layer.weight is weight and weight.tolist() == [[0], [-2]]


@pytest.mark.parametrize(("shape", "dtype"), [([3], "float64"), ([2], "bfloat16")])
def test_set_tensor_drops_a_grad_that_no_longer_fits_and_keeps_hooks(shape, dtype, leaf):
    x = leaf([1, 2])
    handle = x.register_hook(lambda grad: grad * 2)
    x.backward()
    x.set_tensor(gs.ones(shape, dtype))
    assert x.grad is None and x.is_leaf
    x.backward()
    handle.remove()
    x.backward()
    assert_same_bits(x.grad, np.full(shape, 3, dtype))


def test_a_frozen_leaf_stays_frozen_and_may_become_an_integer(leaf):
    x = leaf([1, 2])
    x.backward()
    x.stop_gradient = True
    x.set_tensor(gs.ones([3]))
    assert x.stop_gradient and x.grad is None
    x.set_tensor(T([7]))
    assert x.stop_gradient and x.tolist() == [7]


def test_a_saved_tensor_keeps_its_old_values_whatever_is_written_to_the_new(leaf):
    x = leaf([1, 2])
    y = x * x
    x.set_tensor(T([5, 6], "float64"))
    x.set_value(np.zeros(2))
    y.backward()
    assert x.grad.tolist() == [2, 4]


def test_an_older_graph_refuses_a_leaf_whose_shape_has_changed(leaf):
    x, other = leaf([1, 2]), leaf([3, 4])
    y = x * other
    x.set_tensor(gs.ones([3], "float64"))
    with pytest.raises(RuntimeError, match=r"shape \[2\], and set_tensor at .* shape \[3\]"):
        y.backward()
    assert x.grad is None and other.grad is None
    assert gs.grad(y, other)[0].tolist() == [1, 2]


@pytest.mark.parametrize("dtype", FLOATS)
def test_an_older_graph_gives_its_gradient_in_the_new_dtype(dtype, leaf):
    x, seen = leaf([1, 2], "float32"), []
    x.register_hook(lambda gradient: seen.append(gradient.dtype))
    y = (x * x).sum() + x[1:].sum() * 2
    x.set_tensor(gs.ones([2], dtype))
    assert_same_bits(gs.grad(y, x, retain_graph=True)[0], np.array([2, 6], dtype))
    (y + x.astype("float32").sum()).backward()
    assert_same_bits(x.grad, np.array([3, 7], dtype))
    assert seen == [dtype] * 2


def test_a_write_to_the_old_memory_still_makes_its_saved_tensors_stale(leaf):
    h = leaf([1, 2]) * 1
    view, y = h[:1], h.sin()
    h.set_tensor(h)
    view.zero_()
    assert h.tolist() == [1, 2]
    with pytest.raises(RuntimeError, match=r"sin at .* zero_ at "):
        y.backward()


def test_older_views_share_their_values_and_history_with_each_other_only(leaf):
    x, w = leaf([1, 2, 3]), leaf(10)
    h = x * 1
    head, tail = h[:2], h[1:]
    h.set_tensor(gs.zeros([5]))
    tail.multiply_(w)
    h += leaf(1, "float32")
    assert (head.tolist(), h.tolist()) == ([1, 20], [1] * 5)
    head.backward()
    assert x.grad.tolist() == [1, 10, 0] and w.grad.item() == 2


def test_the_views_of_each_of_several_moves_stay_together(leaf):
    h, w, generations = gs.zeros([1], "float64"), leaf(1), []
    for size in range(2, 7):
        h.set_tensor(gs.full([size], size, "float64"))
        generations.append((h[:], h[::-1]))
    del generations[1]
    for forwards, _ in generations:
        forwards[0] *= w * 2
    del h
    for forwards, backwards in generations:
        size = len(forwards)
        assert backwards.tolist() == [size] * (size - 1) + [2 * size]
        assert gs.grad(backwards, w)[0].item() == 2 * size


def test_a_view_that_moves_leaves_its_base_and_its_own_views_together(leaf):
    x = leaf([1, 2, 3])
    h = x * 1
    view = h[1:]
    inner = view[1:]
    view.set_tensor(view)
    view.zero_()
    inner.scale_(5)
    h.backward()
    assert view.stop_gradient and h.tolist() == [1, 2, 15] and x.grad.tolist() == [1, 1, 5]


def test_an_older_view_of_a_leaf_is_still_protected_and_still_passes_gradients(leaf):
    x = leaf([1, 2])
    view = x[1:]
    x.set_tensor(T([5, 6], "float64"))
    with pytest.raises(RuntimeError, match="leaf"):
        view.add_(1)
    (view * view).backward()
    assert x.grad.tolist() == [0, 4]


def test_set_tensor_ends_the_history_of_a_result(leaf):
    x = leaf([1, 2])
    h = x * 3
    y = h + 1
    h.set_tensor(h)
    y.backward()
    assert h.stop_gradient and x.grad.tolist() == [3, 3]


def test_only_set_tensor_takes_an_expanded_target():
    one = T([1.0])
    x = one.expand([2])
    with pytest.raises(ValueError, match=r"set_value.*overlaps itself"):
        x.set_value(T([2.0, 3]))
    x.set_tensor(x)
    x[0] = 5
    assert x.tolist() == [5, 1] and one.tolist() == [1]


def test_a_grad_that_was_given_another_shape_stops_the_next_pass(leaf):
    x = leaf([1, 2])
    x.backward()
    x.grad.set_tensor(gs.zeros([3, 2], "float32"))
    with pytest.raises(RuntimeError, match="set_tensor"):
        x.backward()


def test_repeated_moves_release_the_old_memory():
    a = np.zeros(3)
    x, alive = gs.from_numpy(a), weakref.ref(a)
    view = x[1:]
    del a
    x.set_tensor(x)
    assert alive() is not None
    del view
    x.set_tensor(x)
    assert alive() is None
