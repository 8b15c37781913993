"""Derived gradients, evaluated term by term and held against calculus."""

import math
import operator

import numpy as np
import pytest

from codegen.ir.terms import Kind
from codegen.middle.fusion import plan_variants

FUNCTIONS = {
    **{"neg": np.negative, "pow": np.power, "less_than": np.less, "greater_than": np.greater},
    **{"/": operator.truediv, "*": operator.mul},
}


def evaluate(term, values):
    if term.kind in (Kind.CONST, Kind.ZERO):
        return np.float64(term.value or 0)
    if not term.args:
        return np.float64(values[term.name])
    args = [evaluate(arg, values) for arg in term.args]
    if term.kind is Kind.CONVERT:
        return args[0]
    with np.errstate(all="ignore"):
        return (FUNCTIONS.get(term.name) or getattr(np, term.name))(*args)


@pytest.fixture
def gradients(compile_text):
    """The fused gradient of each input at a point. The gradient of each output is given too."""

    def run(formula, more="", **values):
        text = "- op: f\n  args: (Tensor x, Tensor y, float a = 1)\n  elementwise: |\n"
        text += f"    _ = x\n    _ = y\n    _ = a\n    {formula}\n"
        registry = compile_text(text + more).registry
        op = registry.ops["f"]
        (variant,) = plan_variants(op, registry)
        for output, result in zip(op.entry.outputs, variant.results, strict=True):
            values[output.name] = evaluate(result.term, values)
        return {each.input: float(evaluate(each.fused, values)) for each in variant.gradients}

    return run


X, Y, A = 0.5, 2.0, 3.0
SIGMOID = 1 / (1 + math.exp(-A * X))


@pytest.mark.parametrize(
    ("formula", "slopes"),
    [
        ("x - y", {"x": 1, "y": -1}),
        ("x * x * y", {"x": 2 * X * Y, "y": X * X}),
        ("x / y", {"x": 1 / Y, "y": -X / Y**2}),
        ("x ** y", {"x": Y * X ** (Y - 1), "y": X**Y * math.log(X)}),
        ("sin(x * y) / a", {"x": Y * math.cos(X * Y) / A, "y": X * math.cos(X * Y) / A}),
        ("sigmoid(a * x) * y", {"x": A * SIGMOID * (1 - SIGMOID) * Y, "y": SIGMOID}),
        ("elu(-x, alpha=a)", {"x": -A * math.exp(-X)}),
        ("lerp(x, x, y)", {"x": 1, "y": 0}),
        ("x * detach(x * y)", {"x": X * Y}),
        ("x * (y > 0)", {"x": 1}),
        ("floor(x) + y", {"x": 0, "y": 1}),
        ("a", {}),
    ],
)
def test_a_derived_gradient_follows_the_chain_rule(gradients, formula, slopes):
    expected = {name: 10 * slope for name, slope in slopes.items()}
    assert gradients(formula, x=X, y=Y, a=A, grad=10) == pytest.approx(expected)


def test_an_input_left_out_of_backward_is_derived(gradients):
    found = gradients("x * y", "  backward: {x: 7 * grad}", x=X, y=Y, grad=1)
    assert found == {"x": 7, "y": X}


def test_an_input_marked_none_gets_no_gradient(gradients):
    assert gradients("x * y", "  backward: {y: none}", x=X, y=Y, grad=1) == {"x": Y}


def test_a_callee_is_differentiated_by_its_own_rule(gradients):
    callee = "- {op: g, args: (Tensor x), elementwise: round(x), backward: {x: grad}}"
    assert gradients("g(x * y)", callee, x=X, y=Y, grad=1) == {"x": Y, "y": X}


def test_the_gradients_of_several_outputs_add_up(gradients):
    outputs = "  output: (Tensor s, Tensor p)"
    found = gradients("x + y, x * y", outputs, x=X, y=Y, grad_s=1, grad_p=10)
    assert found == {"x": 1 + 10 * Y, "y": 1 + 10 * X}


@pytest.mark.parametrize(
    "formula",
    [
        "where(x > 0, sqrt(x), 3 * x)",
        "where(x < 0, 3 * x, log(x) * sqrt(x))",
        "where(x > -5, where(x > 0, sqrt(x), 3 * x), log(x))",
    ],
)
def test_a_nan_in_the_branch_not_taken_stays_out(gradients, formula):
    assert gradients(formula, x=-1, y=0, grad=1) == {"x": 3}


@pytest.mark.parametrize(
    ("formula", "x", "slopes"),
    [
        ("minimum(exp(x), y)", 800, {"x": 0, "y": 1}),
        ("maximum(y, -cosh(x))", 800, {"x": 0, "y": 1}),
        ("maximum(log(x), -100)", 0, {"x": 0}),
        ("clip(exp(x), 0, y)", 800, {"x": 0, "y": 1}),
        ("relu(y - exp(x))", 800, {"x": 0, "y": 0}),
        ("relu6(sinh(x))", -800, {"x": 0}),
        ("x / (1 + exp(-x))", -800, {"x": 0}),
        ("1 / (1 + y * exp(-x))", -800, {"x": 0, "y": 0}),
        ("1 / (1 + exp(-x))", -math.inf, {"x": 0}),
        ("x + tanh(exp(x))", 800, {"x": 1}),
        ("atan2(y, exp(x))", 800, {"x": 0, "y": 0}),
        ("exp(-exp(x))", 800, {"x": 0}),
        ("x / expm1(x)", 800, {"x": 0}),
        ("1 / cosh(x) ** 2", 800, {"x": 0}),
        ("1 / (1 + y ** x)", 2000, {"x": 0, "y": 0}),
        ("1 / (1 + x ** 400)", 10, {"x": 0}),
        ("(1 + exp(x)) ** -y", 800, {"x": 0, "y": 0}),
        ("1 / (y * (exp(x) * exp(x)))", 400, {"x": 0, "y": 0}),
        ("x * tanh(log(1 + exp(x)))", 800, {"x": 1}),
        ("sigmoid(exp(x / y))", 1600, {"x": 0, "y": 0}),
    ],
)
def test_a_value_that_is_not_selected_or_is_absorbed_adds_zero(gradients, formula, x, slopes):
    assert gradients(formula, x=x, y=Y, grad=1) == slopes


@pytest.mark.parametrize(
    ("formula", "x"),
    [
        ("maximum(exp(x), 2)", 800),
        ("log(1 + exp(x))", 800),
        ("exp(x) / (1 + exp(x))", 800),
        ("tanh(exp(x)) + exp(x)", 800),
        ("minimum(sqrt(x), 2)", -1),
        ("minimum(sqrt(x), 2)", 0),
        ("clip(sqrt(x), 1, 2)", -1),
        ("relu(sqrt(x))", -1),
        ("1 / (1 + exp(x))", math.nan),
        # These are poles. Each slope is 1 or infinite.
        ("1 / (1 + 1 / x)", 0),
        ("1 / (exp(x) + 1 / x)", 0),
        ("1 / (1 + x ** -1)", 0),
        ("1 / (1 + exp(-log(x)))", 0),
        ("1 / (1 / x) ** 0.5", 0),
    ],
)
def test_a_gradient_that_is_not_zero_is_not_hidden(gradients, formula, x):
    assert not math.isfinite(gradients(formula, x=x, y=Y, grad=1)["x"])


def test_an_op_with_a_rule_may_say_that_it_overflows(gradients):
    callee = "- {op: g, args: (Tensor x), elementwise: exp(x), backward: {x: grad * out}"
    assert gradients("1 / g(x)", callee + ", overflows: true}", x=800, y=Y, grad=1) == {"x": 0}


@pytest.mark.parametrize(
    "body",
    [
        "elementwise: 0.5 * x * (1 + tanh(0.8 * (x + 0.04 * x * x * x)))",
        "elementwise: x * sigmoid(2 * x) * exp(x)",
        "elementwise: x * relu(2 * x + 3)",
        "rowwise: x / sqrt(row_mean(x ** 2) + 1e-6)",
    ],
)
def test_a_formula_that_absorbs_nothing_pays_for_no_test(generate, body):
    code = generate(f"- op: f\n  args: (Tensor x)\n  {body}")["functors_0.h"]
    assert "math::not_equal" not in code


@pytest.mark.parametrize(("call", "slope"), [("g(x)", 1), ("g(x, 4)", 4), ("g(x, -4)", 1)])
def test_an_absent_attribute_is_never_compared(gradients, call, slope):
    callee = """
- op: g
  args: (Tensor x, float? k = None)
  elementwise: k * x if k is not None and k > 0 else x
"""
    assert gradients(call, callee, x=X, y=Y, grad=1) == {"x": slope}
