"""Mistakes in the keys `shapes` and `dtypes` of a fused op, and in the names of axes."""

import pytest


def entry(shapes="{x: i j, out: i}", body='row_sum(x, "j")', *, args="Tensor x", more=""):
    return f"- op: f\n  args: ({args})\n  shapes: {shapes}\n  rowwise: {body}\n  {more}"


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ("{x: i ‸... j, out: i}", "'...' stands for the leading axes, so it comes first"),
        ("{x: i j ‸i, out: i}", "'i' is in this pattern twice"),
        ("{x: i j ‸0, out: i}", "an axis of 1 to 64 components"),
        ("{x: i j ‸65, out: i}", "give a longer axis a name"),
        ("{x: i ‸2*j, out: i}", "as its factors, as in (2 h)"),
        ("{x: i (2 ‸(j)), out: i}", "parentheses hold the factors of one axis"),
        ("{x: i (2 ‸j, out: i}", "this pattern lacks a ')'"),
        ("{x: ‸i j 8 9, out: i}", "at most 12 factors and 64 components"),
        ("‸{x: i j}", "'shapes' needs a pattern for out"),
        ("{x: i j, out: i, ‸y: i}", "unknown tensor 'y'"),
        ("{x: ... i j, out: ‸i}", "'out' needs the '...' that 'x' has"),
        ("{x: ‸(i j), out: i}", "nothing gives the size of 'j'; add the argument `int j`"),
        ("{x: i j, out: ‸i k}", "nothing gives the size of 'k'"),
        ("‸{x: i j a b c d e f g, out: i}", "at most 8 named axes"),
    ],
)
def test_a_bad_pattern(expect, shapes, message):
    expect(entry(shapes), message)


def test_a_size_comes_from_an_int(expect):
    expect(entry(args="Tensor x, float ‸j"), "which must be an int")


def test_only_a_fused_op_has_shapes(expect):
    text = "- op: f\n  args: (Tensor x)\n  shapes: ‸{x: i, out: i}\n  composite: x + 1"
    expect(text, "'shapes' goes with 'elementwise' or 'rowwise'")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('row_sum(x, ‸"k")', "unknown axis 'k'"),
        ('row_sum(x, ‸"j j")', "name each axis once"),
        ('row_shift(x, 1, ‸"i j")', "name one axis here"),
        ("‸row_sum(x)", '\'row_sum\' needs the name of an axis: one of "i", "j"'),
        ("row_sum(x, ‸-1)", "an axis is given by its name"),
        ('row_sum(x * ‸row_index(), "j")', "'row_index' needs the name of an axis"),
        ("‸x * 2", "'out' varies along j, which [i] lacks; reduce it"),
        ('‸row_at(x, row_index("j"), "j")', "must be the same all along its axis"),
        ('‸row_at(x, row_max(x, "j"), "j")', "must be an integer, and this is a float"),
        ('‸row_sum(row_shift(x, 1, "j", "edge"), "j")', "edge must be 'zero' or 'wrap'"),
        ('row_sum(‸cast(x, "float16"), "j")', "can only cast to 'int64'"),
    ],
)
def test_a_bad_use_of_an_axis(expect, body, message):
    expect(entry(body=body), message)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('rowwise: row_sum(x, ‸"t")', "only an op with the key 'shapes' names its axes"),
        ("elementwise: x * ‸row_index()", "needs `rowwise`"),
    ],
)
def test_axes_without_shapes(expect, body, message):
    expect(f"- op: f\n  args: (Tensor x)\n  {body}", message)


@pytest.mark.parametrize(
    ("dtypes", "message"),
    [
        ("{x: ‸float32}", "float inputs promote together"),
        ("{out: ‸floats}", "a result has one dtype"),
        ("{out: ‸float33}", "unknown dtype 'float33'"),
        ("{‸y: integers}", "unknown tensor 'y'"),
        ("‸numbers", "a rowwise op computes in floats"),
    ],
)
def test_bad_dtypes(expect, dtypes, message):
    expect(entry(more=f"dtypes: {dtypes}"), message)
