"""A private op that Python never calls has no wrapper, and the tests reach it by a boxed call."""

import pytest

import gradsmith as gs
from gradsmith import _C


def test_an_op_with_a_wrapper_gives_that_wrapper():
    assert _C._op_function("add") is gs.add
    assert _C._op_function("_adam_") is _C._adam_


def test_an_op_without_a_wrapper_takes_keywords_and_records_its_gradient():
    assert not hasattr(_C, "_sum")
    assert gs.op_info(_C._op_function("_sum"))["name"] == "_sum"
    x = gs.to_tensor([[1.0, 2.0], [3.0, 4.0]], stop_gradient=False)
    sums = _C._op_function("_sum")(x, keepdim=True, axis=1)
    assert sums.tolist() == [[3.0], [7.0]]
    (sums * sums).sum().backward()
    assert x.grad.tolist() == [[6.0, 6.0], [14.0, 14.0]]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((), "_sum: needs the argument 'x'"),
        (("x", 0, False), "_sum: 'x' must be a tensor"),
        ((0,) * 70, "_sum: takes 3 arguments, got 70"),
    ],
)
def test_a_bad_boxed_call_is_refused_as_a_wrapper_refuses_it(args, message):
    with pytest.raises(TypeError, match=message):
        _C._op_function("_sum")(*args)


def test_a_name_that_is_no_op_is_refused():
    with pytest.raises(ValueError, match="the library has no op '_op_table'"):
        _C._op_function("_op_table")
