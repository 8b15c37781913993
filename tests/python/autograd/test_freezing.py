"""`stop_gradient` and its aliases, set between views and writes."""

import pytest

import gradsmith as gs
from gradsmith import nn


def test_requires_grad_is_the_opposite_of_stop_gradient(leaf):
    frozen, thawed = leaf([2]), gs.to_tensor([3], "float64")
    frozen.requires_grad, thawed.requires_grad = False, True
    (frozen * thawed).backward()
    assert (frozen.stop_gradient, frozen.grad) == (True, None)
    assert (thawed.requires_grad, thawed.grad.tolist()) == (True, [2])


def test_assigning_data_writes_the_values(leaf):
    w = leaf([1])
    (w * 2).backward()
    w.data = w.data - w.grad
    w.data -= w.grad
    assert (w.tolist(), w.is_leaf, w.data.stop_gradient) == ([-3], True, True)
    with pytest.raises(ValueError, match=r"data: .*shape"):
        w.data = gs.zeros([2], "float64")


def test_a_write_through_a_view_that_outlived_its_base_s_history_is_refused(leaf):
    x = leaf([1, 2, 3, 4])
    h = x * 2
    head, tail = h[:2], h[2:]
    h.stop_gradient = True
    with pytest.raises(RuntimeError, match="since been marked stop_gradient"):
        head.multiply_(3)
    (head + tail).backward()
    assert x.grad.tolist() == [2, 2, 2, 2]


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("writes", [1, 2])
def test_a_view_whose_history_a_write_ended_refuses_backward(leaf, recorded, writes):
    x = leaf([1, 2, 3, 4])
    h = x * 2
    tail = h[2:]
    h.stop_gradient = True
    for _ in range(writes):
        h[0] = leaf(5) if recorded else 5
        assert not tail.stop_gradient
    with pytest.raises(RuntimeError, match=r"setitem at .* has since written"):
        (tail * x[:2]).backward()
    with pytest.raises(RuntimeError, match="has since written"):
        gs.grad(tail * x[:2], x)
    assert x.grad is None
    (h[2:] * x[:2]).backward()
    assert x.grad.tolist() == [6, 8, 0, 0]


@pytest.mark.parametrize("looks", [False, True])
def test_a_write_to_a_frozen_leaf_leaves_its_views_alone(leaf, looks):
    x = leaf([1, 2, 3, 4])
    head = x[:2]
    x.stop_gradient = True
    x[3] = 0
    assert not (looks and head.stop_gradient)
    x.stop_gradient = False
    head.backward()
    assert x.grad.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("looks", [False, True])
def test_freezing_a_base_after_a_write_leaves_its_views_their_history(leaf, looks):
    x = leaf([1, 2, 3, 4])
    h = x * 2
    head = h[:2]
    h *= 3
    assert not (looks and head.stop_gradient)
    h.stop_gradient = True
    head.backward()
    assert x.grad.tolist() == [6, 6, 0, 0]


def test_a_view_marked_stop_gradient_stays_so_when_its_base_gains_a_history(leaf):
    base = gs.zeros([4], "float64")
    marked, unmarked = base[:2], base[2:]
    marked.stop_gradient = True
    base += leaf([1, 2, 3, 4])
    assert (marked.stop_gradient, unmarked.stop_gradient) == (True, False)


def test_a_marked_view_takes_the_history_of_what_is_written_to_it(leaf):
    x = leaf([1, 2])
    view = gs.zeros([4], "float64")[:2]
    view.stop_gradient = True
    view.add_(x * 3).backward()
    assert x.grad.tolist() == [3, 3]


def test_an_optimizer_refuses_a_parameter_that_a_write_gave_a_history():
    first, second = nn.Parameter([1.0]), nn.Parameter([2.0])
    optimizer = gs.optimizer.SGD(0.5, [first, second])
    second.trainable = False
    second.copy_(first)
    (first * second).backward()
    with pytest.raises(RuntimeError, match="parameter 1 gets no gradient"):
        optimizer.step()
    assert first.item() == 1
