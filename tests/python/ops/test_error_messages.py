"""An op's error speaks of the caller's own arguments, and not of those of the ops that it calls."""

import re
import runpy
from dataclasses import replace
from pathlib import Path

import bad_calls
import pytest

import gradsmith as gs
import gradsmith.nn.functional as F

GENERATED = Path(__file__).parents[3] / "build/generated/test_ops.py"
TABLE = gs._C._op_table("gs")
PRIVATE_OPS = {info["name"] for info in TABLE if info["name"].startswith("_")}
ARGUMENTS = {name for info in TABLE for name in info["args"]}


def wrong_values(kind, value):
    """A few small replacements for one argument: other ranks, sizes, dtypes, axes and words."""
    if isinstance(value, bad_calls.Spec):
        shape = value.shape
        shapes = [(), shape[1:], (*shape, 1), *bad_calls.each_item_replaced(shape, [7])]
        dtypes = [replace(value, dtype=each) for each in ("bool", "int64", "float32")]
        return [replace(value, shape=each) for each in shapes] + dtypes
    by_kind = {"int": [-9, 0, 9], "int[]": [[-9], [0], [9] * 5], "float": [-1.0], "str": ["x"]}
    return by_kind.get(kind.rstrip("?"), [])


def errors_of(info, cases):
    """Yields the message and the arguments of each call that fails once one argument is wrong."""
    dtype = "float32" if "float32" in info["dtypes"] else info["dtypes"][-1]
    for case in [case for case in cases if not case.may_refuse][:3]:
        sound = bad_calls.as_spec(case.args, dtype)
        for index, kind in enumerate(info["args"].values()):
            for value in wrong_values(kind, sound[index]):
                args = bad_calls.made([*sound[:index], value, *sound[index + 1 :]], [])
                try:
                    getattr(gs._C, info["name"])(*args)
                except bad_calls.ORDINARY as error:
                    yield str(error), dict(zip(info["args"], args, strict=True))


def foreign_names(message, arguments):
    """The private ops in a message, and the quoted arguments that the caller did not pass."""
    found = set(re.findall(r"\w+", message)) & PRIVATE_OPS
    quoted = re.findall(r"(?:; got |; called with |, )(\w+)=(?!True[;.]|False[;.])", message)
    quoted += set(re.findall(r"'(\w+)' (?:is|must|has)", message)) & ARGUMENTS
    found |= set(quoted) - set(arguments)
    for name, shown in re.findall(r"(\w+)=(\w+\[[\d, ]*\])", message):
        own = arguments.get(name)
        if not gs.is_tensor(own) or shown != f"{own.dtype.name}{own.shape}":
            found.add(f"{name}={shown}")
    return found


def test_the_search_finds_each_kind_of_foreign_name():
    message = "f: 'mask' is bool in _take; got x=float32[2], nested=False, y=float32[1]"
    arguments = {"x": gs.ones([3]), "y": gs.ones([1])}
    assert foreign_names(message, arguments) == {"mask", "_take", "x=float32[2]", "nested"}


@pytest.mark.cpu_only("a GPU reports an error in values during a later call")
@pytest.mark.skipif(not GENERATED.exists(), reason="it takes its samples from the build")
def test_no_message_names_a_private_op_or_an_argument_that_the_op_lacks():
    samples, public = runpy.run_path(GENERATED), set(gs.op_names())
    faults, count = set(), 0
    for info in TABLE:
        if (name := info["name"]) in public and info["body"] != "elementwise":
            cases = samples.get(f"cases_of_{name}") or samples[f"cases_of_{name[:-1]}"]
            for message, arguments in errors_of(info, cases()):
                count += 1
                if foreign_names(message, arguments):
                    faults.add(message)
    assert count > 2000
    assert not faults


def test_an_error_from_an_inner_op_ends_with_the_callers_arguments():
    with pytest.raises(
        ValueError, match=r"there; called with input=float32\[3, 2\], label=int64\[4\]$"
    ):
        F.cross_entropy(gs.ones([3, 2]), label=gs.zeros([4], "int64"))


def test_an_error_from_a_helper_names_the_callers_arguments():
    with pytest.raises(
        ValueError, match=r"one shape; got input=float32\[3, 1\], label=float32\[3\]$"
    ):
        F.mse_loss(gs.ones([3, 1]), label=gs.ones([3]))


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("shape", [[5], [5, 1], [4, 2], [4, 1, 1]])
def test_labels_that_do_not_fit_are_quoted_as_the_caller_gave_them(loss, shape):
    with pytest.raises(ValueError, match="labels do not fit") as refusal:
        loss(gs.ones([4, 3]), gs.zeros(shape, "int64"))
    assert set(re.findall(r"\[.*?\]", str(refusal.value))) == {"[4, 3]", str(shape)}


def test_a_shape_that_the_caller_never_had_is_marked():
    indices = gs.zeros([2, 2], "int64")
    with pytest.raises(IndexError, match=r"\[3, 1\].*inner step.*arr=float32\[3, 4\], .*axis=1$"):
        gs.take_along_axis(gs.ones([3, 4]), indices, 1)


def test_an_assertion_quotes_arguments_in_place_of_its_variables():
    with pytest.raises(ValueError, match=r"; got weight=float32\[3, 2\], padding_idx=3$"):
        F.embedding(gs.arange(2), gs.ones([3, 2]), padding_idx=3)


def test_every_tensor_of_a_variadic_op_is_shown():
    with pytest.raises(ValueError, match=r"operands=\[float32\[2\], float32\[3\]\]$"):
        gs.einsum("i,i", gs.ones([2]), gs.ones([3]))


def test_a_default_axis_counts_as_the_callers_own():
    with pytest.raises(ValueError, match="axis 0") as refusal:
        gs.chunk(gs.ones([2, 6]), 3)
    assert "inner step" not in str(refusal.value)
