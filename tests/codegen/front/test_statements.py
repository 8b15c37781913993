"""Statements, methods, keywords and indexing: their mistakes, and the code of composites."""

import pytest


def entry(formula, args="Tensor x, int n = 2", body="composite", *keys):
    lines = "".join(f"    {line}\n" for line in formula.split("\n"))
    return f"- op: f\n  args: ({args})\n  {body}: |\n{lines}" + "".join(f"  {k}\n" for k in keys)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("t = 0\n‸for i in range(n):\n  t += x\nt", "start it as a tensor"),
        ("for i in range(n):\n  y = x * i\n‸y", "a loop that may not run"),
        ("for i in range(n):\n  x = x * i\nx * ‸i", "a loop that has ended"),
        ("if n > 0:\n  y = x\nelse:\n  y = 0\n‸y", "Tensor in one branch of an `if`, and int"),
        ("if ‸x > 0:\n  x = -x\nx", "use where()"),
        ("reshape(x, [1 for ‸_k in shape(x)])", "not a valid variable name"),
        ("for t in ‸x:\n  x = t\nx", "unbind()"),
        ("for i in range(0, 3, ‸0):\n  x = -x\nx", "cannot be 0"),
        ("for i in range(n):\n  ‸break\nx", "no `break`"),
        ("for k in range(2):\n  if k > 2:\n    x = ‸sine(x)\nx", "unknown op 'sine'"),
        ("‸x[0] = 1\nx", "copy_(x[...], value)"),
        ("x[‸x > 0]", "masked_select()"),
        ("x[‸True]", "not bool"),
        ("x[..., ‸...]", "only one `...`"),
        ("x[:‸0.5]", "a bound must be int, not float"),
        ("reshape(x, ‸[1] * n)", "write `[1 for _ in range(n)]`"),
        ("if ‸n:\n  x = -x\nx", "write `n != 0`"),
        ("‸x.float()", '`cast(x, "float32")` in a composite'),
        ("‸x.sigmoid", "write `x.sigmoid()`"),
        ("‸x.sigmod()", "did you mean 'sigmoid'?"),
        ("sum(x, 0, ‸dim=1)", "'axis' is given twice"),
        ("‸raise TypeError\nx", "raise ValueError("),
        ("‸def g(v):\n  return v\nx", "- helper: NAME"),
    ],
)
def test_a_mistake_in_a_composite(expect, formula, message):
    expect(entry(formula), message)


def test_no_hint_leads_from_dim_to_keepdim(errors):
    callee = entry("x", "Tensor x, bool keepdim = False").replace("op: f", "op: g")
    (error,) = errors(entry("g(x, dim=0)") + callee)
    assert "unknown argument 'dim'; expected one of: " in error


@pytest.mark.parametrize(
    ("spelt", "plain"),
    [
        ("x.sum(dim=n, keepdims=True)", "sum(x, n, None, True)"),
        ("_sum(x, dim=n)", "_sum(x, n)"),
        ("swish(input=x)", "silu(x)"),
        ("x.reshape(n, -1)", "reshape(x, [n, -1])"),
        ("reshape(x, (n, x.ndim))", "reshape(x, [n, ndim(x)])"),
        ("x.transpose(0, n)", "swapaxes(x, 0, n)"),
        ("x.max(0)", "max(x, axis=0)"),
        ("maximum(x, float('-inf')) * float(2)", "maximum(x, -inf) * 2.0"),
        ("add(*[x, n])", "x + n"),
        ("sum(x * k for k in (1, n))", "x * 1 + x * n"),
    ],
)
def test_two_spellings_give_the_same_call(compile_text, spelt, plain):
    first, second = (compile_text(entry(f)).registry.ops["f"].formula for f in (spelt, plain))
    assert (first.steps, first.result) == (second.steps, second.result)


def test_an_unrolled_loop_frees_the_tensors_of_earlier_iterations(generate):
    code = generate(entry("for _ in range(2):\n  y = exp(x)\n  x = y * y\nx"))["ops_0.cpp"]
    order = ["Tensor x_3 =", "y = Tensor();", "x_2 = Tensor();", "return x_3;"]
    assert sorted(order, key=code.index) == order
    assert "x_3 = Tensor();" not in code


def test_a_loop_appends_without_copying_its_list(generate):
    formula = "v = []\nfor i in range(n):\n  v.append(x * i)\nstack(v)"
    assert "formula::join(std::move(v), " in generate(entry(formula))["ops_0.cpp"]


@pytest.mark.parametrize(
    "items",
    [
        "[1 for _ in shape(x)]",
        "[size * size for size in shape(x)]",
        "[i + a * b for i, (a, b) in enumerate(zip(shape(x), reversed(shape(x))), n + 1)]",
    ],
)
def test_a_comprehension_over_a_run_time_list_does_not_copy_it_for_each_item(generate, items):
    code = generate(entry(f"reshape(x, {items})"))["ops_0.cpp"]
    assert "formula::each<Ints>(" in code
    assert "formula::join(" not in code


def test_a_branch_has_no_doubled_parentheses_which_clang_warns_of(generate):
    assert "if (n == 1) {" in generate(entry("if n == 1:\n  x = -x\nx"))["ops_0.cpp"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("‸y = x * x\ny = x + n\ny", "unused name 'y'; nothing reads the value"),
        ("y = x * n\n‸x += 1\ny", "unused name 'x'"),
        ("t = 0\nfor k in range(3):\n  ‸t += x\nx * n", "unused name 't'"),
        ("for k in range(3):\n  ‸y = x * k\n  y = x + n\ny", "unused name 'y'"),
        ("v = [x]\ny = sum(v)\n‸v.append(x)\ny * n", "unused name 'v'"),
        ("‸k = x\nsum(x * k * n for k in range(2))", "unused name 'k'"),
        ("y = x * n\n‸y *= y\n- x", "to continue a line"),
        ("if n > 0:\n  ‸y = x * x\n  - x\nelse:\n  x", "to continue a line"),
    ],
)
def test_a_lost_value_is_refused(expect, formula, message):
    expect(entry(formula, "Tensor x, int n", "elementwise"), message)


@pytest.mark.parametrize(
    "formula",
    [
        "y = 0\nif n > 0:\n  y = x\nelse:\n  y = -x\ny",
        "y = x * x\nif n > 0:\n  y = x\ny",
        "a, b = x, x * n\nfor k in range(3):\n  a, b = b, a + b\na",
        "before = 0\nfor k in range(3):\n  x = x + before * n\n  before = x\nx",
        "if n > 0:\n  t = [x]\n  x = t[0]\nelse:\n  t = x\n  x = -t\nx",
        "if n == 0:\n  y = x\nelif n == 1:\n  y = -x\nelse:\n  assert False, 'needs 0 or 1'\ny",
    ],
)
def test_a_value_that_some_path_reads_is_not_lost(compile_text, formula):
    assert "f" in compile_text(entry(formula, "Tensor x, int n", "elementwise")).registry.ops


def test_a_loop_may_reuse_a_name_for_another_type(compile_text):
    formula = "k = x * x\nx = k\nfor i in range(n):\n  for k in range(i):\n    x = x * k\nx"
    assert "f" in compile_text(entry(formula)).registry.ops


def test_an_attribute_that_is_only_overwritten_is_unused(expect):
    expect(entry("a = 2\nx * a", "Tensor x, float ‸a", "elementwise"), "unused attribute 'a'")


def test_a_rule_cannot_read_an_argument_that_the_body_assigns(expect):
    text = entry("‸x = 2 * x\nsin(x)", "Tensor x", "elementwise", "backward: {x: grad * cos(x)}")
    expect(text, "in 'backward', 'x' is the argument as it was passed")
