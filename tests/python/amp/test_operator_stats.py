"""`collect_operator_stats`, and the casts that it shows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith.amp import auto_cast
from gradsmith.amp.debugging import collect_operator_stats


def test_calls_are_counted_by_op_and_dtype():
    wide, narrow = gs.ones([2]), gs.ones([2], "float16")
    with collect_operator_stats() as counts:
        wide + wide, narrow + wide, narrow + 1, narrow.relu_()
    wide + wide
    assert counts == {"add": {"float32": 2, "float16": 1}, "relu_": {"float16": 1}}


def test_the_table_is_printed_at_the_end(capsys):
    wide, narrow = gs.ones([2]), gs.ones([2], "float16")
    with collect_operator_stats():
        wide.relu(), wide + wide, narrow + narrow, narrow + narrow
        assert capsys.readouterr().out == ""
    assert [line.split() for line in capsys.readouterr().out.splitlines()] == [
        ["op", "float16", "float32"],
        ["add", "2", "1"],
        ["relu", "-", "1"],
    ]


def test_an_empty_block_says_so(capsys):
    with collect_operator_stats() as counts:
        pass
    assert counts == {} and capsys.readouterr().out == "No op was called.\n"


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("stats_outside", [False, True])
def test_either_nesting_order_shows_the_real_dtypes(stats_outside, dtype):
    x = gs.ones([2, 2])
    blocks = [auto_cast(dtype=dtype), collect_operator_stats()]
    outer, inner = blocks[::-1] if stats_outside else blocks
    with outer as first, inner as second:
        F.softmax(F.linear(x, x).relu())
    assert (first or second) == {
        "cast": {"float32": 2, dtype: 1},
        "linear": {dtype: 1},
        "relu": {dtype: 1},
        "softmax": {"float32": 1},
    }


def test_inner_ops_backward_passes_and_printing_are_not_counted(leaf):
    x = leaf([1.0, 2.0])
    with collect_operator_stats() as counts:
        x.var().backward()
        repr(x)
    assert counts == {"var": {"float64": 1}}


def test_nested_collectors_both_count():
    x = gs.ones([1])
    with collect_operator_stats() as outer:
        x.relu()
        with collect_operator_stats() as inner:
            x.relu()
    assert (outer, inner) == ({"relu": {"float32": 2}}, {"relu": {"float32": 1}})


def test_other_threads_are_not_counted():
    x = gs.ones([1])
    with collect_operator_stats() as counts, ThreadPoolExecutor(1) as pool:
        assert pool.submit(x.relu).result().item() == 1
    assert counts == {}


def test_an_exception_ends_the_counting():
    x = gs.ones([1])
    with pytest.raises(KeyError), collect_operator_stats() as counts:
        x.relu()
        raise KeyError
    x.relu()
    assert counts == {"relu": {"float32": 1}}


INDICES = {
    "basic": slice(0, 3, 2),
    "list": [0, 2],
    "mask": np.array([True, False, True]),
    "tensor mask": gs.to_tensor([True, False, True]),
}
MODES = {
    "O0": {"level": "O0"},
    "O1": {"level": "O1"},
    "O2": {"level": "O2"},
    "O2 without promotion": {"level": "O2", "use_promote": False, "dtype": "bfloat16"},
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("make", [gs.to_tensor, np.asarray], ids=["tensor", "array"])
@pytest.mark.parametrize(
    ("target", "source"),
    [("float32", "float16"), ("float16", "float32"), ("int32", "float32"), ("float32", "float32")],
)
def test_an_assignment_casts_the_value_once_and_nothing_else(mode, index, make, target, source):
    expected = np.full(3, 1 + 2**-12).astype(target)
    values = np.array([2.9, -2.9], source)
    x, value = gs.to_tensor(expected), make(values)
    with auto_cast(**MODES[mode]), collect_operator_stats() as counts:
        x[INDICES[index]] = value
    expected[[0, 2]] = values
    assert counts.get("cast") == (None if source == target else {source: 1})
    assert x.dtype == target and x.tolist() == expected.tolist()
