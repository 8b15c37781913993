"""A spelling of another library's has its meaning there, or is refused with a mend that works."""

import re
import textwrap

import pytest
import yaml

ARGS = "Tensor x, Tensor y"
SHAPES = "shapes: {x: b t d, y: b t d, out: b t d}"


def entry(formula, body="composite", keys="", args=ARGS):
    lines = textwrap.indent(formula, "    ")
    return f"- op: f\n  args: ({args})\n  {body}: |\n{lines}\n" + f"  {keys}\n" * bool(keys)


# The ops whose docs mention PyTorch only for a name, or for a call that here is an error or that
# does not exist there.
SAME_AS_PYTORCHS = """
    less_than greater_than allclose equal_all log_sigmoid gelu hardshrink thresholded_relu transpose
    permute swapaxes take_along_axis put_along_axis concat chunk tile amax amin mm conv1d_transpose
    conv2d_transpose conv3d_transpose gumbel_softmax
"""
# Calls that mean something else in PyTorch, though other calls of these ops do not.
UNLIKE_PYTORCHS = {
    "reshape": "x, [0, 2]",
    "max": "x, 1",
    "min": "x, 1",
    "max_pool2d": "x, 2, 2, 0, 1",
    "smooth_l1_loss": "x, y, True",
    "selu": "x, True",
    "hardsigmoid": "x, True",
    "unique": "x, True",
    "nll_loss": "x, y, None, True",
    "dropout": "x, 0.5, False",
    "softmax": "x",
    "log_softmax": "x",
    "rms_norm": "x, [4]",
    "full": "[2], 1",
    "sum": "x, dim=()",
    "rotary_embedding": "x, y, y",
    "embedding": "x, y",
    "avg_pool1d": "x, 2",
}


def test_each_op_that_differs_from_pytorchs_is_refused_after_its_prefix(root, errors):
    items = yaml.load(
        (root / "ops.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    )
    names = {
        item["op"]
        for item in items
        if re.match("[a-z]", item.get("op", ""))
        and "PyTorch" in str([item.get(key) for key in ("doc", "params", "returns")])
    }
    for name in sorted(names.union(UNLIKE_PYTORCHS) - {*SAME_AS_PYTORCHS.split()}):
        (error,) = errors(entry(f"F.{name}({UNLIKE_PYTORCHS.get(name, 'x, y, y')})"))
        assert f"`F.{name}` is unlike our op" in error


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("torch.eq(x, y)", "equal(x, y)"),
        ("F.softmax(x, dim=-1) + F.selu(y)", "softmax(x, -1) + selu(y)"),
        ("np.max(x, axis=-1, keepdims=True)", "max(x, axis=-1, keepdim=True)"),
        ("jnp.min(x, -1, keepdims=True)", "min(x, axis=-1, keepdim=True)"),
        ("np.nan_to_num(x, nan=5.0) + tl.cumsum(y, 0)", "nan_to_num(x, 5.0) + cumsum(y, 0)"),
        ("x.repeat(2, 1)", "tile(x, [2, 1])"),
        ("x.max(axis=-1)[0] + np.sort(y, -1)[0]", "max(x, axis=-1)[0] + sort(y, -1)[0]"),
        ("x.split(4, axis=-1)[0] + y.split([1, 2])[0]", "split(x, 4, -1)[0] + split(y, [1, 2])[0]"),
        ("c = (x > 0) & (y > 0)\nc.where(x, y)", "c = (x > 0) & (y > 0)\nwhere(c, x, y)"),
        ("2×10³ * x", "2 * 10**3 * x"),
        ("sum(u * v for u, v in zip([x, y], [1, 2], strict=True))", "x * 1 + y * 2"),
        ("sum(u * v for u, v in zip([x, y], [1, 2, 3], strict=False))", "x * 1 + y * 2"),
    ],
)
def test_a_call_with_one_meaning_is_accepted(same, typed, clean):
    same(entry(typed), entry(clean))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("‸F.scaled_dot_product_attention(x, y, y)", "`swapaxes(q, 1, 2)`"),
        ("x - ‸x.max(-1, keepdim=True)[0]", "write max(axis=d) for the values"),
        ("m = x.min(-1)\n‸m[1]", "argmin(axis=d)"),
        ("‸v, i = x.max(-1)\nv + i", "argmax(axis=d)"),
        ("‸x.sort()[0]", "would take a row"),
        ("‸x.median(1)[0]", "kthvalue"),
        ("‸x.median()", "kthvalue"),
        ("‸x.split(4, -1)[0]", "split(n // size, axis=d)"),
        ("‸x.equal(y)", "equal_all"),
        ("‸x.unfold(1, 2, 2)", "`narrow`"),
        ("‸np.repeat(x, 2)", "`repeat_interleave(x, n, axis)`"),
        ("‸repeat(x, 2)", "write `tile`"),
        ("‸np.nan_to_num(x, False, 5.0)", "name them (nan=, posinf=, neginf=)"),
        ("‸tl.cumsum(x)", "which there is 0"),
        ("‸jax.lax.cumprod(x)", "which there is 0"),
        ("‸tl.max(x, 0, True)", "name them (keepdim=)"),
        ("x / ‸2×10³", "write `2e3`"),
        ("x ÷ ‸1.5 · 10⁻³", "write `1.5e-3`"),
        ("x * ‸1½", "write `1.5`"),
        ("x * ‸10₂", "in plain digits"),
        ("sum(u * v for u, v in ‸zip([x, y], [1, 2, 3]))", "slice the longer with `[:2]`"),
        ("‸x.max(-1).values", "so write `x.max(-1)`"),
        ("‸topk(x, 2).values", "`topk(x, 2)[0]`"),
        ("‸x.mT", "`swapaxes(x, -1, -2)`"),
        ("x / ‸x.size", "`numel(x)`"),
        ("x / ‸x.size(-1)", "`x.shape[axis]`"),
        ("x / ‸x.shape(-1)", "`x.shape[axis]`"),
        ("x + ‸np.finfo(x.dtype).eps", "`1.19e-7`"),
        ("‸x.exp", "write `x.exp()`"),
        ("z = x - y\n‸z ^ 2", "a power is written **"),
        ("‸exp(x) ^ 2", "a power is written **"),
        ("‸sum(x[0] @ y.T, -1) ^ 2", "a power is written **"),
        ("‸2πx", "write `2 * pi * x`"),
    ],
)
def test_a_composite_is_refused_with_its_mend(expect, formula, message):
    expect(entry(formula), message)


@pytest.mark.parametrize(
    "formula",
    [
        "argmax(x) ^ 1",
        "(x > 0) ^ (y > 0)",
        "where(x > 0, argmax(y), 2) ^ 1",
        "sum(x, dtype='int64') ^ 1",
        "x = cast(x, 'int64')\nx ^ 1",
        "reshape(x, [a * b for a, b in zip(x.shape, y.shape, strict=True)])",
    ],
)
def test_what_only_looks_like_a_mistake_is_accepted(generate, formula):
    generate(entry(formula))


def test_a_strict_zip_checks_lengths_that_are_not_constant(generate):
    files = generate(entry("for a, b in zip(x.shape, y.shape, strict=True):\n  x += a * b\nx"))
    assert any("must have one length" in code for code in files.values())


@pytest.mark.parametrize("call", ["math.exp(n)", "np.log(x.shape[-1])", "maximum(n, 2)"])
def test_the_mend_for_a_function_of_a_number_compiles(errors, compile_text, call):
    args = "Tensor x, int n"
    (error,) = errors(entry(f"x * {call}", args=args))
    compile_text(entry(f"x * {error.split('`')[1]}", args=args))


@pytest.mark.parametrize("body", ["elementwise", "composite"])
def test_the_method_where_needs_a_condition_as_its_receiver(expect, same, body):
    expect(entry("‸x.where(y > 0, y)", body), "`where(y > 0, x, y)` for PyTorch's")
    mask = "dtypes: {x: bool}"
    same(entry("x.where(y, -y)", body, mask), entry("where(x, y, -y)", body, mask))


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ('row_shift(x, ‸"t", 1) + y', SHAPES, "`row_shift(x, n, axis, edge)`"),
        ('row_at(x, ‸"t", 0) + y', SHAPES, "`row_at(x, index, axis)`"),
        ("row_sum(x, ‸-1) + y", SHAPES, 'as in "d"'),
        ("row_sum(x * y, ‸1) + y", SHAPES, 'as in "t"'),
        ("row_sum(x, ‸d) + y", SHAPES, 'write `"d"`'),
        ("x / sqrt(‸d) + y", SHAPES, '`row_length("d")`'),
        ("x + y", "shapes: {x: '‸*batch d', y: d, out: d}", "write `...`"),
        ("x + y", "shapes: {x: ‸*batch d, y: d, out: d}", "leading axes are `...`"),
        ("x - ‸logsumexp(y, -1)", "", "`keepdim=True`"),
        ("where(x > 0, y, ‸torch.zeros_like(x))", "", "write `0`"),
        ("x + y", "dtypes: {x: ‸float32, y: integers}", "`default: float32`"),
    ],
)
def test_a_rowwise_op_is_refused_with_its_mend(expect, formula, keys, message):
    expect(entry(formula, "rowwise", keys), message)


def test_an_input_may_repeat_the_default_dtypes(same):
    same(*(entry("x * y", "rowwise", f"dtypes: {{{x}y: integers}}") for x in ("x: floats, ", "")))


@pytest.mark.parametrize(
    ("number", "mend"),
    [("10⁴", "`1e4`"), ("2×10⁻³", "`2e-3`"), ("2³", "digits"), ("1₀", "digits"), ("½", "`0.5`")],
)
def test_a_number_outside_a_formula_has_plain_digits(expect, number, mend):
    expect(entry("x * a", args=f"Tensor x, float a = ‸{number}"), mend)
    expect(entry("x * a", keys=f"samples: [{{a: ‸{number}}}]", args="Tensor x, float a"), mend)
    helper = f"- helper: g\n  args: (x, a=‸{number})\n  body: x * a\n"
    expect(helper + entry("g(x)"), f"helper 'g': cannot read '{number}'", op="")


def test_docs_and_rules_may_have_superscripts(compile_text):
    keys = "doc: Up to 10⁴.\n  backward: {x: grad * 10²}"
    op = compile_text(entry("x * 10² + y", "elementwise", keys)).registry.ops["f"]
    assert "10⁴" in op.entry.yaml


def test_a_tab_that_does_not_indent_is_a_blank(same):
    typed = "- op:\tf\t\n\t\n  args: (Tensor\tx,\tTensor y)\t# Two.\n\t# A note.\n"
    typed += "  composite:\t|\t\n    x\t+ y\t\n  python:\t[top,\tmethod]\t\n  doc: A\tB\t\n"
    same(typed, entry("x + y", keys='python: [top, method]\n  doc: "A\\tB"'))


def test_a_helper_has_the_key_body(expect):
    helper = "- helper: g\n  args: x\n  ‸elementwise: x * x\n"
    expect(helper + entry("g(x)"), "helper 'g': a helper has no 'elementwise'", op="")
