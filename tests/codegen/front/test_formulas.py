"""Mistakes in formulas. A caret marks where each error must point."""

import pytest

ARGS = "(Tensor x, Tensor? w = None, float a = 1, float? b = None, str mode = 'fast')"


def entry(body, formula, args=ARGS):
    return f"- op: f\n  args: {args}\n  {body}: |\n" + "".join(
        f"    {line}\n" for line in formula.split("\n")
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x * ‸moed", "unknown name 'moed'; did you mean 'mode'?"),
        ("‸sigmod(x)", "unknown op 'sigmod'; did you mean 'sigmoid'?"),
        ("‸max(x, 0)", "cannot be fused; did you mean 'maximum'?"),
        ("‸mean(x)", "cannot be fused; use `composite`"),
        ("x / ‸numel(x)", "sees one element"),
        ("‸np.random.rand(x)", "`np.random.rand` is not part of the formula language"),
        ("x + ‸* 2", "bad syntax"),
        ("exp‸(x", "was never closed"),
        ("x * ‸\u00a72", "U+00A7"),
        ("elu(x, ‸alpah=2)", "unknown argument 'alpah'; did you mean 'alpha'?"),
        ("elu(x, 1, ‸alpha=2)", "given twice"),
        ("‸exp(x, 2)", "takes at most 1 arguments, not 2"),
        ("‸maximum(x)", "needs the argument 'y'"),
        ("elu(x, ‸x)", "'alpha' of 'elu' must be float, not Tensor"),
        ("x * ‸w", "may be None here"),
        ("x * ‸b", "may be None here"),
        ("x * ‸mode", "must be Tensor, not str"),
        ("x if ‸x > 0 else 0", "use where()"),
        ("x if ‸a else 0", "must be bool, not float"),
        ("‸x ^ 2", "a power is written **"),
        ("where(x > ‸0 & x < 1, x, 0)", "put comparisons in parentheses"),
        ("x * ‸9223372036854775808", "does not fit in 64 bits"),
        ("‸x, x", "the result must be Tensor, not a tuple of 2 tensors"),
        ("‸exp(x)\nx", "must be an assignment"),
        ("y = x\n‸y += 1", "the last line must be an expression"),
        ("‸y, z = exp(x)\ny", "cannot unpack"),
        ("‸builtin", "only the library has builtins"),
        ("‸" + " + ".join(["x"] * 400), "nested too deeply"),
        ("‸x if " + " or ".join(["a > 0"] * 400) + " else x", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_elementwise_formula_is_reported_where_it_stands(expect, formula, message):
    expect(entry("elementwise", formula), message)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("‸a", "the result must be Tensor, not float"),
        ("x * ‸exp(a)", "needs a tensor here"),
        ('cast(x, ‸"flaot32")', "did you mean 'float32'?"),
        ("‸x if a > 0 else 0", "the two branches are Tensor and int"),
        ("y = ‸[x] if a > 0 else None\nx", "the two branches are Tensor[] and None"),
        ("‸a[0]", "cannot index float"),
        ("x * ‸numel(x, 0)", "numel() takes (Tensor)"),
        ("‸assert a > 0\nx", "assert CONDITION"),
    ],
)
def test_a_faulty_composite_is_reported_where_it_stands(expect, formula, message):
    expect(entry("composite", formula), message)


def test_between_whole_tensors_the_bit_operators_are_those_of_python(generate):
    code = generate(entry("composite", "~x ^ 255", "(Tensor x)"))["ops_0.cpp"]
    assert "return ::gs::ops::bitwise_xor(::gs::ops::bitwise_not(x), 255);" in code


@pytest.mark.parametrize("formula", ["‸2 * x", "|\n      ‸unused = grad\n      1"])
def test_a_gradient_must_depend_on_grad(expect, formula):
    expect(entry("elementwise", "x * x") + f"  backward:\n    x: {formula}", "must use 'grad'")


@pytest.mark.parametrize(
    ("formula", "dtypes", "message"),
    [
        ("x / 2", "numbers", "'divide' cannot compute in integers"),
        ("x * 0.5", "numbers", "would be cut to an integer"),
        ("scale(x, 0.5)", "numbers", "would be cut to an integer"),
        ("bitwise_and(x, 1)", "floats", "cannot compute in floats"),
    ],
)
def test_a_formula_must_suit_the_dtypes(expect, formula, dtypes, message):
    expect(entry("elementwise", "‸" + formula, "(Tensor x)") + f"  dtypes: {dtypes}", message)


def test_a_cycle_through_bodies_is_reported_once_with_its_path(expect):
    text = """
        - {op: f, args: (Tensor x), elementwise: ‸g(x)}
        - {op: g, args: (Tensor x), elementwise: h(x)}
        - {op: h, args: (Tensor x), elementwise: f(x)}
        - {op: caller, args: (Tensor x), elementwise: g(x)}
    """
    expect(text, "a cycle through bodies: f -> g -> h -> f")


def test_a_body_that_calls_its_own_op_is_a_cycle(expect):
    expect("- {op: f, args: (Tensor x), composite: ‸f(x)}", "f -> f")


def test_gradient_formulas_may_form_a_cycle(generate):
    files = generate("""
        - {op: f, args: (Tensor x), elementwise: sinh(x), backward: {x: grad * g(x)}}
        - {op: g, args: (Tensor x), elementwise: cosh(x), backward: {x: grad * f(x)}}
    """)
    assert "= ops::g(t[" in files["ops_0.cpp"]
    assert "= ops::f(t[" in files["ops_0.cpp"]


def test_too_many_choices_for_one_op_are_refused(expect):
    args = "".join(f", bool b{i}" for i in range(5))
    formula = " + ".join(f"(x if b{i} else 0)" for i in range(5))
    expect(f"- op: ‸f\n  args: (Tensor x{args})\n  elementwise: {formula}", "over 16 kernels")


def test_too_many_inputs_for_an_elementwise_loop_take_a_nest_or_are_refused(expect, generate):
    args = ", ".join(f"Tensor x{i}" for i in range(24))
    formula = " + ".join(f"x{i}" for i in range(24))
    entry = f"\n  args: ({args})\n  elementwise: {formula}"
    assert "as_nest<" in generate(f"- op: f{entry}")["cpu_0.cpp"]
    expect(f"- op: ‸f{entry}\n  dtypes: numbers", "fewer than 24 values")
