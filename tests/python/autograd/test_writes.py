"""In-place writes to tensors and views that have a history."""

import inspect
import itertools
import math
import operator

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import to_tensor as T


def test_an_in_place_op_extends_the_history(leaf):
    x = leaf([-1, 2])
    h = x * 3
    assert h.relu_() is h
    h.backward()
    assert x.grad.tolist() == [0, 3]


def test_a_write_through_a_view_reaches_the_base_and_its_other_views(leaf):
    x = leaf([1, 2, 3])
    h = x * 1
    other = h[:2]
    h[1:].scale_(5)
    assert gs.grad(h, x, retain_graph=True)[0].tolist() == [1, 5, 5]
    assert gs.grad(other, x)[0].tolist() == [1, 5, 0]


def test_assignment_splits_the_gradient(leaf):
    x, value = leaf([1, 2, 3]), leaf(7)
    h = x * 2
    h[1] = value
    (h * T([1.0, 10, 100])).backward()
    assert x.grad.tolist() == [2, 0, 200] and value.grad.item() == 10


def test_a_constant_buffer_and_its_views_gain_a_history(leaf):
    x, buffer = leaf([1, 2], "float32"), gs.zeros([2, 2], "float64")
    column = buffer[:, 1]
    for row in range(2):
        buffer[row] = x * (row + 1)
    assert not buffer.stop_gradient and not column.stop_gradient
    column.backward()
    assert x.grad.tolist() == [0, 3]


def test_an_integer_target_gains_no_history(leaf):
    target = gs.zeros([2], "int32")
    target[:] = leaf([1.5, 2.5])
    assert target.stop_gradient


def test_an_op_may_overwrite_its_own_saved_input(leaf):
    x = leaf([2, 3])
    h = x * 1
    h.multiply_(h).multiply_(h[::-1]).backward()
    assert x.grad.tolist() == [72, 48]


def test_a_saved_result_in_a_narrower_target_gives_the_right_gradient(leaf):
    x, y = leaf([3], "float32"), leaf([2], "float64")
    (x * 1).divide_(y).backward()
    assert (x.grad.item(), y.grad.item()) == (0.5, -0.75)


def test_a_stale_tensor_names_both_ops_and_both_lines(leaf):
    line = inspect.currentframe().f_lineno
    y = leaf([1, 2]).exp()
    y[1:].add_(1)
    here = r"\S*test_writes\.py"
    with pytest.raises(
        RuntimeError, match=f"exp at {here}:{line + 1} .* add_ at {here}:{line + 2} "
    ):
        y.backward()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("setitem", lambda x: operator.setitem(x, 0, 5)),
        ("setitem", lambda x: operator.setitem(x, [0], 5)),
        ("setitem", lambda x: operator.setitem(x, x > 1, 5)),
        ("scatter_", lambda x: x.scatter_(T([0]), x[1:])),
        ("index_put_", lambda x: x.index_put_([T([0])], x[1])),
        ("index_add_", lambda x: x.index_add_(T([0]), 0, x[1:])),
        ("matmul_", lambda x: operator.imatmul(x, gs.ones([2, 2], x.dtype))),
        ("multiply_", lambda x: operator.imul(x.detach(), 2)),
        ("zero_", lambda x: x.zero_()),
        ("set_value", lambda x: x.set_value(np.ones(2))),
    ],
)
def test_every_kind_of_write_makes_a_saved_tensor_stale(name, write, leaf):
    x = leaf([1, 2])
    y = x.sin()
    with gs.no_grad():
        write(x)
    with pytest.raises(RuntimeError, match=f"sin at .* {name} at "):
        y.backward()


def test_a_stale_tensor_stops_the_pass_before_any_gradient_changes(leaf):
    x, y = leaf(1), leaf(2)
    stale = x.exp()
    total = stale + y * y
    stale.zero_()
    with pytest.raises(RuntimeError, match="overwritten"):
        total.backward()
    assert x.grad is None and y.grad is None
    assert gs.grad(total, y)[0].item() == 4


def test_writing_to_what_was_not_saved_is_harmless(leaf):
    x = leaf([1, 2])
    h = x * 1
    y = (h * T(3.0) + h).sum() + h.exp().mean()
    h.zero_()
    y.backward()
    assert x.grad.tolist() == pytest.approx([4 + math.e / 2, 4 + math.e**2 / 2])


@pytest.mark.parametrize("select", [lambda x: x, lambda x: x[1:], lambda x: x.reshape([2, 1]).T])
def test_a_trainable_leaf_is_written_only_under_no_grad(select, leaf):
    x = leaf([1, 2])
    with pytest.raises(RuntimeError, match="leaf"):
        select(x).add_(1)
    with pytest.raises(RuntimeError, match="leaf"):
        select(x)[...] = 0
    assert x.tolist() == [1, 2] and x.inplace_version == 0
    with gs.no_grad():
        select(x).fill_(5)
    (x * x).backward()
    assert x.is_leaf and x.grad[1].item() == 10


def test_set_value_writes_to_a_leaf_and_passes_no_gradient_on(leaf):
    x, source = leaf([1, 2]), leaf([3, 4])
    x.set_value(source)
    (x * x).backward()
    assert x.is_leaf and x.grad.tolist() == [6, 8] and source.grad is None


def test_set_value_on_a_result_cuts_off_what_it_replaced(leaf):
    x = leaf([1, 2])
    h = x * 3
    h[:1].set_value(np.zeros(1))
    h.backward()
    assert x.grad.tolist() == [0, 3]


def test_a_view_made_under_no_grad_cannot_bypass_the_history(leaf):
    h = leaf([1, 2]) * 1
    with gs.no_grad():
        view = h[:1]
    assert view.stop_gradient
    with pytest.raises(RuntimeError, match="no_grad"):
        view.scale_(2)
    assert h.tolist() == [1, 2]


def test_a_refused_write_leaves_the_history_alone(leaf):
    x = leaf([0, 0])
    h = x.exp()
    with pytest.raises(ValueError):
        h[:1].multiply_(leaf([2, 3]))
    h.backward()
    assert x.grad.tolist() == [1, 1]


def test_a_view_that_becomes_a_leaf_has_its_own_gradient():
    row = gs.ones([2, 2])[1]
    row.stop_gradient = False
    (row[::-1] * T([1.0, 2])).backward()
    assert row.is_leaf and row.grad.tolist() == [2, 1]


def test_a_view_taken_before_its_base_became_a_leaf_cannot_write_to_it():
    x = gs.ones([2])
    view = x[:1]
    x.stop_gradient = False
    with pytest.raises(RuntimeError, match="leaf"):
        view.add_(1)


def test_a_detached_strided_tensor_is_a_base_of_its_own(leaf):
    x, base = leaf([1, 2]), gs.zeros([3, 4], "float64").T[::-2].detach()
    base[:, 1] = x
    base[1].scale_(3)
    base.backward(T([[1.0, 2, 3], [4, 5, 6]]))
    assert x.grad.tolist() == [2, 15]


def test_a_view_keeps_all_its_uses_exactly_when_a_write_misses_it(leaf):
    parts = [0, 1, -1, *np.s_[:, :2, 2:, 1:-1, ::2, 1::2, ::3, 1::3, ::-4]]
    x, places = leaf(np.ones((4, 6))), np.arange(24).reshape(4, 6)
    wrong = []
    for watched, written in itertools.product(itertools.product(parts, parts), repeat=2):
        h = x * 1
        view = h[watched]
        earlier = view * 10
        h[written] = 0
        is_missed = set(np.ravel(places[watched])).isdisjoint(np.ravel(places[written]))
        if gs.grad(earlier + view, view)[0].max().item() != (11 if is_missed else 1):
            wrong.append((watched, written))
    assert not wrong, f"{len(wrong)} pairs, such as {wrong[:3]}"


@pytest.mark.parametrize("index", [slice(3, 1), [], np.zeros(3, bool)])
def test_a_write_to_no_element_starts_no_new_version(index, leaf):
    h = leaf([1, 2, 3]) * 2
    earlier = (h * 10).sum()
    h[index] = 0
    assert gs.grad(earlier + h.sum(), h, retain_graph=True)[0].tolist() == [11, 11, 11]
    h[index] = value = leaf([5])
    assert gs.grad(h.sum(), value)[0].tolist() == [0]


def test_assigning_to_data_keeps_the_history(leaf):
    x = leaf([1.2, 2.4])
    h = x * 2
    h.data = h.data.round()
    h.data += 1
    h.backward()
    assert h.tolist() == [3, 6] and x.grad.tolist() == [2, 2]


@pytest.mark.parametrize("look", [repr, id])
def test_a_view_s_retained_gradient_does_not_depend_on_looking_at_it(look, leaf):
    h = leaf([1, 2, 3]) * 2
    touched, missed = h[:2], h[2:]
    touched.retain_grads()
    missed.retain_grads()
    loss = (touched * 3).sum() + (missed * 5).sum()
    h[0] = 1
    look(touched), look(missed)
    loss.backward()
    assert touched.grad is None and missed.grad.tolist() == [5]


@pytest.mark.parametrize(
    ("dtype", "value", "stored"),
    [
        ("bool", 0, False),
        ("bool", 256, True),
        ("int8", 2.9, 2),
        ("float16", gs.to_tensor(0.5), 0.5),
        ("float8_e5m2", gs.to_tensor(2.0, "float64"), 2),
    ],
)
def test_masked_fill_casts_its_value_to_the_tensor_s_dtype(dtype, value, stored):
    x, mask = gs.ones([2], dtype), gs.to_tensor([True, False])
    for result in (x.masked_fill(mask, value), x.masked_fill_(mask, value)):
        assert result.dtype == dtype and result.tolist() == [stored, 1]


def test_masked_fill_refuses_a_number_that_an_integer_cannot_hold():
    with pytest.raises(ValueError, match="does not fit in int32"):
        gs.ones([1], "int32").masked_fill_(gs.to_tensor([True]), -np.inf)


def test_masked_fill_gives_a_wider_value_its_whole_gradient(leaf):
    value = leaf(1, "float32")
    gs.zeros([4097], "bfloat16").masked_fill(gs.ones([4097], "bool"), value).backward()
    assert value.grad.item() == 4097


def test_a_grad_that_set_tensor_has_made_unfit_is_refused(leaf):
    x = leaf([1, 2, 3])
    x.backward()
    x.grad.set_tensor(gs.ones([1], "float64"))
    with pytest.raises(RuntimeError, match="does not fit"):
        gs.optimizer.SGD(parameters=[x]).step()
    assert x.tolist() == [1, 2, 3]


def test_a_layer_may_not_move_its_input(leaf, custom):
    moving = custom(lambda ctx, x: x.set_tensor(x * 2) or x, lambda ctx, gradient: gradient * 2)
    with pytest.raises(RuntimeError, match="set_tensor"):
        moving(leaf([1]) * 1)
