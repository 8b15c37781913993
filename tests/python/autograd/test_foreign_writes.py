"""Writes by another library to memory that an op has saved."""

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.autograd import recompute

pytestmark = pytest.mark.cpu_only("NumPy shares the host's memory")

STALE = r"saved .* for backward, .* shares with NumPy or through DLPack has since overwritten it"
LAYOUTS = [
    lambda a: a,
    lambda a: a.T,
    lambda a: a[::-1, ::2],
    lambda a: a[1],
    lambda a: a[:, :1],
]


def imported_by(take):
    return lambda array: (take(array), array)


def exported_by(give):
    return lambda array: (x := gs.to_tensor(array), give(x))


SHARINGS = {
    "from_numpy": imported_by(gs.from_numpy),
    "from_dlpack": imported_by(gs.from_dlpack),
    "dlpack": exported_by(np.from_dlpack),
    "asarray": exported_by(lambda x: np.asarray(x, copy=False)),
}
with_each_sharing = pytest.mark.parametrize("share", SHARINGS.values(), ids=SHARINGS)


@with_each_sharing
@pytest.mark.parametrize("dtype", ["float16", "float64", "int8"])
@pytest.mark.parametrize("select", LAYOUTS)
def test_overwriting_any_saved_element_raises_before_a_grad_changes(share, dtype, select, leaf):
    x, array = share(np.arange(15, dtype=dtype).reshape(3, 5))
    w, other = leaf(2), leaf(1)
    y = (select(x) * w).sum() + other
    for index in np.ndindex(select(array).shape):
        select(array)[index] += 1
        with pytest.raises(RuntimeError, match=f"multiply at .*{STALE}"):
            y.backward()
        select(array)[index] -= 1
    assert w.grad is None and other.grad is None
    y.backward()
    assert w.grad.item() == select(array).sum()


@with_each_sharing
def test_writes_before_the_op_and_to_other_elements_are_fine(share, leaf):
    x, array = share(np.zeros((2, 3)))
    w = leaf(1)
    for step in range(4):
        array[step % 2] = step
        y = x[step % 2].expand([2, 3]) * w
        array[1 - step % 2] = -1
        assert gs.grad(y, w)[0].item() == 6 * step


@pytest.mark.parametrize("keeps_array", [False, True])
def test_memory_that_is_shared_only_after_it_was_saved_is_checked_too(keeps_array, leaf):
    x = leaf([0, 1])
    y = x.exp()
    array = np.from_dlpack(y.detach())
    assert gs.grad(y, x, retain_graph=True)[0].tolist() == array.tolist()
    array[0] = 5
    if not keeps_array:
        del array
    with pytest.raises(RuntimeError, match=f"exp at .*{STALE}"):
        y.backward()


def test_sharing_without_a_write_changes_no_version(leaf):
    x = leaf([1, 2])
    y = x * x
    assert np.from_dlpack(x.detach()).sum() == 3
    y.backward()
    assert x.inplace_version == 0 and x.grad.tolist() == [2, 4]


def test_a_write_that_invalidates_an_older_graph_leaves_a_newer_one_valid(leaf):
    x, w = gs.ones([2], "float64"), leaf([1, 1])
    older = x * w
    array = np.from_dlpack(x)
    array[:] = 7
    newer = x * w
    del array
    latest = x * w
    assert [gs.grad(each, w)[0].tolist() for each in (newer, latest)] == [[7, 7]] * 2
    with pytest.raises(RuntimeError, match=STALE):
        older.backward()


def test_a_write_through_a_second_import_of_the_same_memory_is_found(leaf):
    array = np.ones(4)
    y = gs.from_dlpack(array[:3].__dlpack__()) * leaf(1)
    gs.from_dlpack(array[2:].__dlpack__()).zero_()
    with pytest.raises(RuntimeError, match=STALE):
        y.backward()


def test_a_hook_that_writes_during_the_pass_is_found(leaf):
    array = np.ones(2)
    y = gs.from_numpy(array) * leaf(1)
    y.register_hook(lambda gradient: array.fill(0))
    with pytest.raises(RuntimeError, match=STALE):
        y.backward()


@pytest.mark.parametrize("user", ["index", "mask", "matmul", "py_layer", "recompute", "second"])
def test_whatever_saved_it_raises(user, leaf, custom):
    array = np.array([0, 1], {"index": "int64", "mask": "bool"}.get(user, "float64"))
    x, w = gs.from_numpy(array), leaf([3, 4])
    layer = custom(
        lambda ctx, w, x: ctx.save_for_backward(x) or w * x,
        lambda ctx, gradient: (gradient * ctx.saved_tensor()[0], None),
    )
    y = {
        "index": lambda: w[x],
        "mask": lambda: gs.where(x, w, 0),
        "matmul": lambda: x @ w,
        "py_layer": lambda: layer(w, x),
        "recompute": lambda: recompute(lambda x: (x + w).sin(), x),
        "second": lambda: gs.grad(x * w * w, w, create_graph=True)[0],
    }[user]()
    array[0] = 1
    with pytest.raises(RuntimeError, match=STALE):
        y.backward()


def test_an_in_place_op_on_shared_memory_keeps_its_own_copy(leaf):
    array, w = np.array([2.0, 3]), leaf([5, 5])
    y = gs.from_numpy(array).multiply_(w)
    array[:] = 0
    y.backward()
    assert w.grad.tolist() == [2, 3]


@pytest.mark.parametrize("share", [*SHARINGS.values(), None], ids=[*SHARINGS, "later"])
@pytest.mark.parametrize("writes", [False, True])
def test_a_tensor_inside_an_object_of_a_py_layer_is_watched(share, writes, leaf, custom):
    def forward(ctx, w):
        ctx.scaled = lambda gradient: gradient * x
        return w * x

    x, array = share(np.ones(2)) if share else (gs.ones([2], "float64"), None)
    w = leaf([1, 2])
    y = custom(forward, lambda ctx, gradient: ctx.scaled(gradient))(w)
    array = array if share else np.from_dlpack(x)
    if writes:
        array[1] = 3
        with pytest.raises(RuntimeError, match="inside an object, and a write by another library"):
            y.backward()
    else:
        y.backward()
        assert w.grad.tolist() == [1, 1]
