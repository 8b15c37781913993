"""Entries that are well typed but would not do what they seem to, beside their sound twins."""

import pytest


def entry(args, body, formula, *keys):
    lines = "".join(f"    {line}\n" for line in formula.split("\n"))
    return f"- op: f\n  args: ({args})\n  {body}: |\n{lines}" + "".join(f"  {k}\n" for k in keys)


X, XY = "Tensor x", "Tensor x, Tensor y"


@pytest.mark.parametrize("body", ["elementwise", "rowwise", "composite"])
def test_a_line_that_drops_the_one_before_is_refused(expect, body):
    expect(entry(X, body, "‸y = x * x\n- 0.5 * x"), "unused name 'y'; to continue a line")
    expect(entry(X, body, "‸y = x * x\nz = sin(x)\nz"), "unused name 'y'; use it")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (entry(X, "elementwise", "‸y = x * x\n+ x", "backward: {x: grad * y}"), "unused name 'y'"),
        (entry(X, "elementwise", "x", "backward:", "  x: |", "    ‸y = grad\n      - grad"), "'y'"),
        (entry(X, "composite", "a, ‸b = topk(x, 1)\na"), "write `_` in its place"),
        (entry(f"{X}, int ‸axis = -1", "rowwise", "x / row_sum(x)"), "add the key `axis: axis`"),
        (entry(f"{X}, float ‸alpha = 1", "elementwise", "elu(x)"), "unused attribute 'alpha'"),
        (entry(f"{X}, float ‸scale", "elementwise", "scale(x + 1)"), "unused attribute 'scale'"),
        (entry(X, "elementwise", "‸out = exp(x)\nout + 1", "backward: {x: grad * out}"), "'out'"),
        (entry(X, "elementwise", "x > 0", "backward: {x: ‸grad}", "dtypes: all -> bool"), "bool"),
        (entry(X, "elementwise", "exp(x)", "overflows: ‸true"), "a derived gradient needs none"),
        ("- {op: f, args: (Tensor x), elementwise: ‸! (x > 0)}", "write `~`"),
        ("- {op: f, args: (Tensor x), elementwise: ‸!isnan(x) + x}", "write `~`"),
    ],
    ids=lambda value: value[-40:],
)
def test_what_would_be_ignored_is_refused(expect, text, message):
    expect(text, message)


def test_a_caret_on_floats_is_refused(expect):
    expect(entry(XY, "elementwise", "2 * (‸x ^ ‸y)"), *["a power is written **"] * 2)
    expect(entry(XY, "rowwise", "t = x + y\n‸t ^ (x > 0)"), "call logical_xor()")
    expect(entry(XY, "elementwise", "x * y", "backward: {x: grad * (‸x ^ ‸y)}"), "**", "**")


@pytest.mark.parametrize(
    ("formula", "messages"),
    [
        ("‸x & ‸y", ["bitwise_and()"] * 2),
        ("y + (‸y | (x > 0))", ["bitwise_or()"]),
        ("~‸x + x + y", ["bitwise_not()"]),
    ],
)
def test_a_bit_operator_on_integers_is_refused(expect, formula, messages):
    expect(entry(XY, "elementwise", formula, "dtypes: integers"), *messages)


@pytest.mark.parametrize("test", ["‸y & x > 0", "x > ‸y & x < 1", "‸~x > y", "(‸(y) | (x) > 0)"])
def test_logic_that_binds_before_a_comparison_is_refused(expect, test):
    expect(entry(XY, "elementwise", f"where({test}, x, 0)"), "put comparisons in parentheses")


@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize("second", ["0", "-1", "0.5", "floor", "-x"])
def test_pythons_max_of_two_is_not_taken_for_a_reduction(expect, name, second):
    text = entry(f"{X}, int floor", "composite", f"x + ‸{name}(x, {second})")
    expect(text, f"`{name}(x, axis={second})` for that, or `{name}imum(x, {second})`")


@pytest.mark.parametrize(
    "text",
    [
        entry(X, "elementwise", "y = (x * x\n  - 0.5 * x)\n-y"),
        entry(X, "elementwise", "s = cos(x)\nsin(x)", "backward: {x: grad * s}"),
        entry(X, "elementwise", "out = exp(x)\nout", "backward: {x: grad * out}"),
        entry(f"{X}, float k", "elementwise", "x", "backward: {x: -k * grad}"),
        entry(XY, "elementwise", "_ = y\nx"),
        entry(XY, "elementwise", "y", "inplace: x"),
        entry(f"{X}, float level", "elementwise", "level"),
        entry(f"{X}, int axis", "rowwise", "x / row_sum(x)", "axis: axis"),
        entry(f"{X}, bool sparse = False", "composite", "-x"),
        entry(f"{X}, int axis", "composite", "max(x, axis) + max(x, axis=0) + min(x, 0, True)"),
        entry(X, "composite", "max(x) + max(x, [0, 1])"),
        entry(XY, "elementwise", "t = x > 0\nx * (t ^ isnan(y) ^ ~t)"),
        entry(f"{XY}, Tensor a, bool b", "elementwise", "x * (y ^ a ^ b)"),
        entry(XY, "elementwise", "x ^ y", "dtypes: bool"),
        entry(XY, "elementwise", "y * x + ~y * 2"),
        entry(XY, "elementwise", "x * ((y & (x > 0)) == (x < 1))"),
        entry(XY, "elementwise", "g(x) ^ g(y)")
        + entry(X, "elementwise", "x > 0").replace("op: f", "op: g"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_sound_twin_is_accepted(compile_text, text):
    assert "f" in compile_text(text).registry.ops
