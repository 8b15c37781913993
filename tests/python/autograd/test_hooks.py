"""`register_hook` and `retain_grads`."""

import math

import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith import to_tensor as T
from gradsmith.autograd._hooks import HookHandle


def watch(tensor):
    """A list that gains each gradient which reaches the tensor."""
    seen = []
    tensor.register_hook(lambda gradient: seen.append(gradient.tolist()))
    return seen


def test_a_hook_on_a_leaf_changes_each_pass_s_share_and_not_the_total(leaf):
    x = leaf([1, 2])
    x.register_hook(lambda gradient: gradient * 10)
    for _ in range(2):
        (x * x).backward()
    assert x.grad.tolist() == [40, 80]


def test_a_hook_is_called_once_with_the_sum_of_all_uses(leaf):
    x = leaf([1, 2])
    h = x * 2
    seen = watch(h)
    (h * 3 + h[0] + h.sum()).backward()
    assert seen == [[7, 5]] and x.grad.tolist() == [14, 10]


def test_a_hook_on_the_output_gets_a_copy_of_the_seed(leaf):
    x, seed = leaf([1]), T([5], "float64")
    y = x * 2
    y.register_hook(lambda gradient: gradient.scale_(3))
    y.backward(seed)
    assert (x.grad.item(), seed.item()) == (30, 5)


def test_a_hook_on_a_view_concerns_only_the_uses_of_that_view(leaf):
    x = leaf([1, 2, 3])
    view = x[::-2]
    view.register_hook(lambda gradient: gradient * T([10.0, 100]))
    (view.sum() + x.sum()).backward()
    assert x.grad.tolist() == [101, 1, 11]


def test_a_hook_on_one_of_several_results_sees_only_that_one(leaf):
    first, second, unused = leaf([1, 2, 3]).split(3)
    seen = [watch(each) for each in (first, second, unused)]
    (first * 2 + second * 3).backward()
    assert seen == [[[2]], [[3]], []]


def test_hooks_run_oldest_first_until_they_are_removed(leaf):
    x = leaf(1)
    add = x.register_hook(lambda gradient: gradient + 1)
    x.register_hook(lambda gradient: gradient * 10)
    assert gs.grad(x, x)[0].item() == 20
    assert (add.remove(), add.remove()) == (True, False)
    assert gs.grad(x, x)[0].item() == 10


def test_a_hook_may_remove_and_register_hooks(leaf):
    x = leaf(1)

    def once(gradient):
        for handle in handles:
            handle.remove()
        x.register_hook(lambda gradient: gradient * 7)
        return gradient * 2

    handles = [x.register_hook(once), x.register_hook(lambda gradient: gradient * 100)]
    assert [gs.grad(x, x)[0].item() for _ in range(2)] == [2, 7]


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("join", [gs.add, lambda a, b: (a + b).sum(), lambda a, b: a[:] + b[:]])
def test_an_edit_of_the_gradient_counts_and_reaches_no_other_use(join, create_graph, leaf):
    def edit(gradient):
        gradient[0] = 9

    x, y = leaf([1, 1]), leaf([1, 1])
    other, hooked = y * 1, x * 1
    hooked.register_hook(edit)
    join(hooked, other).backward(create_graph=create_graph)
    assert (x.grad.tolist(), y.grad.tolist()) == ([9, 1], [1, 1])


def test_the_engine_never_writes_to_what_a_hook_kept_or_returned(leaf):
    x, kept, replacement = leaf([1, 2]), [], T([5, 6], "float64")
    h = x * 1
    h[0] = 0
    h.register_hook(kept.append)
    x.register_hook(lambda _: replacement)
    for _ in range(2):
        h.backward(retain_graph=True)
    assert [each.tolist() for each in kept] == [[1, 1]] * 2
    assert (replacement.tolist(), x.grad.tolist()) == ([5, 6], [10, 12])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e5m2", "float32"])
def test_a_hook_gets_the_tensor_s_dtype_and_may_return_any_float(dtype, leaf):
    x, seen = leaf([1], dtype), []
    x.register_hook(lambda gradient: gradient.astype("float64") * 2)
    x.register_hook(lambda gradient: seen.append(gradient.dtype))
    gs.concat([x, x]).backward()
    assert (seen, x.grad.dtype, x.grad.item()) == ([dtype], dtype, 4)


@pytest.mark.parametrize(
    ("write", "old"),
    [
        (lambda h: h.scale_(5), [5, 5]),
        (lambda h: h[1:].scale_(5), [1, 5]),
        (lambda h: h.__setitem__(0, 7), [0, 1]),
        (lambda h: h.__setitem__([0], 7), [0, 1]),
    ],
)
def test_a_hook_belongs_to_the_value_that_it_was_registered_on(write, old, leaf):
    h = leaf([1, 2]) * 1
    before = watch(h)
    write(h)
    after = watch(h)
    h.backward()
    assert (before, after) == ([old], [[1, 1]])


def test_a_hook_on_a_view_outlasts_a_write_to_the_rest_of_its_base(leaf):
    h = leaf([1, 2]) * 1
    view = h[:1]
    seen = watch(view)
    h[1] = 0
    (view * 3).backward()
    assert seen == [[3]]


def test_a_hook_on_a_parameter_outlasts_steps_freezing_and_new_storage():
    w = nn.Parameter([1.0])
    w.register_hook(lambda gradient: gradient * 2)
    w.backward()
    gs.optimizer.SGD(1.0, [w]).step()
    assert w.item() == -1
    w.stop_gradient = True
    w.stop_gradient = False
    w.set_tensor(gs.ones([2], "float64"))
    w.backward()
    assert w.grad.tolist() == [2, 2]


def test_a_hook_is_recorded_under_create_graph(leaf):
    x, factor = leaf(2), leaf(5)
    y = x**3
    handle = y.register_hook(lambda gradient: gradient * factor)
    (slope,) = gs.grad(y, x, create_graph=True)
    handle.remove()
    assert [each.item() for each in (slope, *gs.grad(slope, [x, factor]))] == [60, 60, 12]


def test_grad_runs_the_hooks_up_to_its_inputs_and_no_others(leaf):
    x, y = leaf(1), leaf(1)
    h = x * 2
    h.register_hook(lambda gradient: gradient * 10)
    seen = watch(x), watch(y)
    assert gs.grad(h * 3 + y, h)[0].item() == 30
    assert seen == ([], [])


@pytest.mark.parametrize(
    ("hook", "error", "words"),
    [
        (lambda gradient: 1.0, TypeError, "tensor or None"),
        (lambda gradient: gradient.numpy(), TypeError, "ndarray"),
        (lambda gradient: gradient.sum(), ValueError, r"shape \[\] for shape \[2\]"),
        (lambda gradient: gradient.expand([2, 2]), ValueError, r"\[2, 2\]"),
        (lambda gradient: gradient.astype("int64"), TypeError, "int64"),
        (lambda gradient: gradient.set_tensor(gs.ones([5])), ValueError, r"\[5\]"),
        (lambda gradient: {}["missing"], KeyError, "missing"),
    ],
)
def test_a_hook_that_fails_ends_the_pass_and_leaves_the_engine_usable(hook, error, words, leaf):
    x = leaf([0, 0])
    y = x.exp()
    handle = y.register_hook(hook)
    with pytest.raises(error, match=words):
        y.backward()
    assert x.grad is None and gs.is_grad_enabled()
    handle.remove()
    y.backward()
    assert x.grad.tolist() == [1, 1]


def test_only_a_function_on_a_tensor_with_a_gradient_can_be_registered(leaf):
    with pytest.raises(TypeError, match="callable"):
        leaf(1).register_hook(3)
    with pytest.raises(RuntimeError, match=r"register_hook: .*stop_gradient"):
        T(1.0).register_hook(print)
    with pytest.raises(RuntimeError, match=r"retain_grads: .*stop_gradient"):
        T(1.0).retain_grads()


def test_a_hook_that_overwrites_a_saved_tensor_is_caught(leaf):
    h = leaf([1]) * 1
    y = h.sin()
    y.register_hook(lambda gradient: gradient + h.zero_())
    with pytest.raises(RuntimeError, match=r"sin at .* zero_ at "):
        y.backward()


def test_a_hook_serves_later_passes_while_its_tensor_lives(leaf):
    h = leaf(1).exp()
    h.register_hook(lambda gradient: gradient * 10)
    h.backward()
    assert gs.grad(h * 2, h)[0].item() == 20


def test_a_hook_that_was_freed_with_its_tensor_is_never_skipped_quietly(leaf):
    x = leaf(1)
    h = x + 1
    h.register_hook(lambda gradient: gradient * 10)
    y = h.sum()
    y.backward()
    del h
    with pytest.raises(RuntimeError, match=r"hooks .* retain_graph"):
        y.backward()
    assert x.grad.item() == 10


def test_a_hook_that_goes_through_numpy_is_refused_at_second_order(leaf):
    x = leaf([1])
    h = x * x
    h.register_hook(lambda gradient: gs.to_tensor(gradient.numpy() * 2))
    (slope,) = gs.grad(h * h, x, create_graph=True)
    assert slope.item() == 8
    with pytest.raises(RuntimeError, match=r"a hook .* has no derivative"):
        gs.grad(slope, x)


def test_a_hook_that_only_reads_values_leaves_every_order_alone(leaf):
    x, seen = leaf([1]), []
    h = x * x
    h.register_hook(lambda gradient: seen.append(gradient.item()))
    (slope,) = gs.grad(h * h, x, create_graph=True)
    assert seen == [2] and gs.grad(slope, x)[0].item() == 12


def test_a_retained_gradient_adds_up_and_can_be_cleared(leaf):
    x = leaf([1, 2])
    h = x + 0
    for tensor in (h, h, x):
        tensor.retain_grads()
    assert h.grad is None
    for _ in range(2):
        (h * 3).backward()
    assert h.grad.tolist() == x.grad.tolist() == [6, 6] and not h.is_leaf
    h.clear_grad()
    assert (h.grad.tolist(), x.grad.tolist()) == ([0, 0], [6, 6])


def test_a_retained_gradient_is_what_the_hooks_made_of_it(leaf):
    h = leaf(1) * 2
    h.retain_grads()
    h.register_hook(lambda gradient: gradient * 10)
    h.backward()
    assert h.grad.item() == 10


@pytest.mark.parametrize("through_view", [False, True])
def test_a_retained_gradient_follows_writes(through_view, leaf):
    x = leaf([1, 2])
    h = x * 1
    tail = h[1:]
    h.retain_grads()
    tail.retain_grads()
    (tail if through_view else h).scale_(5)
    (h.sum() + tail * 10).backward()
    assert (h.grad.tolist(), tail.grad.tolist()) == ([1, 11], [10])
    assert x.grad.tolist() == [1 if through_view else 5, 55]


def test_grad_changes_no_retained_gradient(leaf):
    x = leaf(1)
    h = x * 2
    h.retain_grads()
    assert [each.item() for each in gs.grad(h * 3, [x, h])] == [6, 3]
    assert h.grad is None


def test_a_retained_gradient_is_differentiable_under_create_graph(leaf):
    x = leaf(1)
    h = x * 2
    h.retain_grads()
    h.sin().backward(create_graph=True)
    assert gs.grad(h.grad, x)[0].item() == pytest.approx(-2 * math.sin(2))


@pytest.mark.parametrize("select", [lambda x: x, lambda x: x * 1])
def test_the_work_for_many_hooks_is_linear(select, leaf, monkeypatch):
    """It counts the looks at handles, by Python and by the core."""
    looks = []
    read = lambda self, name: looks.append(name) or object.__getattribute__(self, name)  # noqa: E731
    monkeypatch.setattr(HookHandle, "__getattribute__", read, raising=False)
    x, count = leaf(1), 1000
    y = select(x)
    handles = [y.register_hook(lambda gradient: gradient + 1) for _ in range(count)]
    y.backward(retain_graph=True)
    for handle in handles[1:]:
        handle.remove()
        y.register_hook(print).remove()
    for _ in range(count):
        y.backward(retain_graph=True)
    assert x.grad.item() == (1 + count) + 2 * count
    assert len(looks) < 40 * count


def test_a_hook_that_was_removed_after_a_pass_is_not_missed_by_the_next(leaf):
    x = leaf(1)
    h = x + 1
    y, handle = h + 1, h.register_hook(lambda gradient: gradient * 5)
    y.backward()
    handle.remove()
    del h, handle
    y.backward()
    assert x.grad.item() == 6
