"""Which ops share memory, and the shapes that they give."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

import gradsmith as gs

VIEWS = {
    "index": lambda x: x[1:, None],
    "reshape": lambda x: x.reshape([3, -1]),
    "flatten": lambda x: x.flatten(),
    "transpose": lambda x: x.transpose([2, 0, 1]),
    "T": lambda x: x.T,
    "moveaxis": lambda x: x.moveaxis(0, -1),
    "expand": lambda x: x.expand([-1, 4, -1]),
    "squeeze": lambda x: x.squeeze(),
    "unsqueeze": lambda x: x.unsqueeze(0),
    "detach": lambda x: x.detach(),
}
COPIES = {
    "split": lambda x: x.split(1)[0],
    "chunk": lambda x: x.chunk(2)[0],
    "unbind": lambda x: x.unbind()[0],
    "flip": lambda x: x.flip(0),
    "cast": lambda x: x.astype(x.dtype),
    "clone": lambda x: x.clone(),
    "concat": lambda x: gs.concat([x]),
    "positive": lambda x: +x,
    "sum": lambda x: x.sum([]),
    "clip": lambda x: x.clip(),
    "reshape": lambda x: x.T.reshape([6]),
}


@pytest.mark.parametrize("make", VIEWS.values(), ids=VIEWS)
def test_a_view_shares_memory_and_version(make):
    x = gs.zeros([2, 1, 3])
    view = make(x)
    x.fill_(4)
    assert (view == 4).all() and view.inplace_version == x.inplace_version == 1


@pytest.mark.parametrize("make", COPIES.values(), ids=COPIES)
def test_a_copy_shares_neither(make):
    x = gs.zeros([2, 1, 3])
    copy = make(x)
    x.fill_(4)
    assert (copy == 0).all() and copy.inplace_version == 0


@given(arrays.array_shapes(max_dims=4, max_side=4), st.data())
def test_reshape_is_a_view_exactly_where_numpy_has_one(shape, data):
    base = np.arange(math.prod(shape)).reshape(shape)
    x = gs.to_tensor(base)
    order = data.draw(st.permutations(range(len(shape))))
    index = tuple(slice(None, None, data.draw(st.sampled_from([1, 1, -1, 2]))) for _ in shape)
    a = base.transpose(order)[index]
    first = data.draw(st.sampled_from([n for n in range(1, a.size + 1) if a.size % n == 0]))
    sizes = data.draw(st.permutations([first, 1, -1]))
    ours, theirs = x.transpose(order)[index].reshape(sizes), a.reshape(sizes)
    x += 100
    base += 100
    assert_array_equal(ours.numpy(), theirs, strict=True)


def test_a_zero_in_reshape_keeps_that_size():
    assert gs.zeros([2, 3, 4]).reshape([0, -1]).shape == [2, 12]


def test_shapes_may_be_given_as_any_integers():
    for shape in [(2, 3), np.array([2, 3]), gs.to_tensor([2, 3]), [np.int8(2), gs.to_tensor(3)]]:
        assert gs.zeros([6]).reshape(shape).shape == [2, 3]
