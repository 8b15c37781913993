"""Helpers: where their mistakes are reported, and what they leave in the generated code."""

import pytest

from codegen.driver import compile_registry, load_library
from codegen.front.natives import Natives
from codegen.render import render


def helper(args, body, name="h"):
    lines = body.replace("\n", "\n    ")
    return f"- helper: {name}\n  args: {args}\n  body: |\n    {lines}\n"


def op(formula, name="f", body="elementwise"):
    return f"- op: {name}\n  args: (Tensor x)\n  {body}: |\n    {formula}\n"


def test_a_helper_leaves_what_its_body_would_in_its_place(compile_text):
    inlined = compile_text(op("sin(h(x))") + helper("(v, k=2)", "k * v")).registry.ops
    assert list(inlined) == ["f"]
    assert inlined["f"].formula == compile_text(op("sin(2 * x)")).registry.ops["f"].formula


def test_a_helper_takes_an_axis_and_serves_a_rule_and_a_composite(generate):
    text = helper("(Tensor x, int axis = -1)", "x - row_mean(x, axis)")
    text += "- {op: f, args: '(Tensor x, int d)', rowwise: 'h(x, d)', axis: d,"
    text += " backward: {x: 'grad.h(d)'}}\n" + op("h(x, axis=0)", "g", "composite")
    assert "subtract(x, ::gs::ops::row_mean(x, " in generate(text)["ops_0.cpp"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (helper("(x)", "‸sine(x)"), "helper 'h': unknown op 'sine'"),
        (helper("(x)", "x * ‸scale"), "helper 'h': unknown name 'scale'"),
        (helper("(x)", "x + ‸* 2"), "helper 'h': bad syntax"),
        (helper("(x)", "‸y = x * x\n- x"), "helper 'h': unused name 'y'"),
        (helper("(x)", "‸mean(x)"), "helper 'h', as called on line 8: 'mean' is not elementwise"),
        (helper("(x)", "‸h(x)"), "cannot call itself"),
        (helper("(x)", "‸k(x)") + helper("(x)", "h(x)", "k"), "call itself, through 'k'"),
        (helper("(x)", "k(x)") + helper("(x)", "‸x[0]", "k"), "helper 'k', as called on line 4"),
        (helper("(x, n=1)", "x", "‸h"), "unused argument 'n'"),
        (helper("‸(Tensor x, n)", "x * n"), "give a type to every argument"),
        (helper("‸(x, *more)", "x"), "just names"),
        (helper("‸(x, n=x)", "x * n"), "the default of 'n'"),
        (helper("(x)", "x") + helper("(x)", "x", "‸spare"), "helper 'spare': no op uses it"),
        (helper("(x)", "x") + helper("(x)", "x", "‸f"), "also defined on line 9"),
        (helper("(x)", "x") + "  ‸backward: none\n", "helper 'h': unknown key 'backward'"),
        ("- ‸helper: h\n  args: (x)\n", "needs 'args' and 'body'"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_in_a_helper_is_reported_once_for_all_callers(expect, text, message):
    expect(text + op("h(x)") + op("h(x) + 1", "g"), message, op=None)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("‸h(x)", "needs the argument 'a'"),
        ("h(x, ‸x)", "'a' of 'h' must be float, not Tensor"),
        ("h(x, 1, ‸b=2)", "unknown argument 'b'"),
        ("‸h(x, 1)\n    x", "result would be lost"),
    ],
)
def test_a_mistake_in_a_call_belongs_to_the_caller(expect, formula, message):
    expect(helper("(Tensor x, float a)", "x * a") + op(formula), message)


def test_helpers_that_double_their_calls_are_stopped(errors, monkeypatch):
    monkeypatch.setattr("codegen.front.scope.MAX_EXPRESSIONS", 1000)
    chain = "".join(helper("(x)", f"h{i + 1}(x) + h{i + 1}(x)", f"h{i}") for i in range(30))
    (error,) = errors(chain + helper("(x)", "x", "h30") + op("h0(x)"))
    assert "split the op" in error


def test_the_librarys_helpers_keep_their_own_meaning_in_a_users_file(root, tmp_path):
    base, user = tmp_path / "base.yaml", tmp_path / "user.yaml"
    added = helper("(x)", "exp(x)", "_grown") + op("_grown(x)", "_caller", "composite")
    base.write_text((root / "ops.yaml").read_text("utf-8") + added, "utf-8")
    user.write_text(op("-x", "exp") + op("_grown(exp(x))", body="composite"))
    compiled = compile_registry(user, "user", load_library(base), Natives())
    code = render(compiled, shards=1)["ops_0.cpp"]
    assert "= ops::exp(x);" in code
    assert "return ::gs::ops::exp(x_2);" in code


def test_a_users_entry_can_widen_and_cast_back_as_the_library_does(generate):
    text = op("_as_dtype(exp(_widen(x)), dtype(x))", body="composite")
    assert generate(text)["ops_0.cpp"].count("::gs::ops::cast(") == 2
