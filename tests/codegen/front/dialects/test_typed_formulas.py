"""Formulas as people type them. Each has the terms of its clean twin, or an error with the mend."""

import pytest

from codegen.ir import synonyms

ARGS = "Tensor x, Tensor y, float alpha = 1, int n = 2, bool fast = False, str mode = 'a'"
UNUSED = "_ = alpha\n_ = n\n_ = fast\n_ = mode\n"


def entry(formula, body="elementwise", args=ARGS):
    lines = (UNUSED * (args == ARGS) + formula).split("\n")
    return f"- op: f\n  args: ({args})\n  {body}: |\n" + "".join(f"    {x}\n" for x in lines)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("np.exp(x) + numpy.tanh(torch.sin(y))", "exp(x) + tanh(sin(y))"),
        ("F.relu(x) * torch.nn.functional.silu(paddle.abs(y))", "relu(x) * silu(abs(y))"),
        ("jax.nn.sigmoid(jnp.arctan2(x, tl.math.log2(y)))", "sigmoid(atan2(x, log2(y)))"),
        ("std::exp(x) + gs.cos(math.fabs(y))", "exp(x) + cos(abs(y))"),
        ("scipy.special.expit(x) + torch.special.erf(y)", "sigmoid(x) + erf(y)"),
        ("x * np.pi + math.e + M_PI", "x * pi + 2.718281828459045 + pi"),
        ("where(x > 0, float('-inf'), math.inf * INFINITY)", "where(x > 0, -inf, inf * inf)"),
        ("x / float(n) + T(1)", "x / (1.0 * n) + 1.0 * 1"),
        ("F.gelu(x, approximate='tanh')", "gelu(x, approximate=True)"),
        ("where(x > 0, torch.ones_like(x), zeros_like(y))", "where(x > 0, 1, 0)"),
        ("x / ½", "x / (1 / 2)"),
        ("a = 1; k = 2\nx // ( a + 1) + x // k", "a = 1\nk = 2\nx//(a + 1) + x//k"),
        ("ln(x) + power(absolute(y), 2) + negative(x)", "log(x) + pow(abs(y), 2) + neg(x)"),
        ("__expf(x) + fmaxf(erff(y), 0.f) + swish(x)", "exp(x) + maximum(erf(y), 0.) + silu(x)"),
        ("torch.clamp(x, min=0) * lax.stop_gradient(y)", "clip(x, min=0) * detach(y)"),
        ("torch.max(x, y) - std::min(x, 0)", "maximum(x, y) - minimum(x, 0)"),
        ("gelu(x, true) + clip(y, nullptr, 1)", "gelu(x, True) + clip(y, None, 1)"),
        ("x * 1e-5f + 1.f + .5F + 10L + 2u + 0xf", "x * 1e-5 + 1. + .5 + 10 + 2 + 15"),
        ("const float t = x * x;\nauto u = t;\nu + y;", "t = x * x\nu = t\nu + y"),
        ("x > 0 && y > 0 || x < -1", "((x > 0) & (y > 0)) | (x < -1)"),
        ("x if fast && n > 1 || !fast else y", "x if fast and n > 1 or not fast else y"),
        ("!isnan(x) * y", "~isnan(x) * y"),
        ("x > 0 ? x : alpha * y", "where(x > 0, x, alpha * y)"),
        ("x>0?y>0?1:2:y<0?x:y", "where(x > 0, where(y > 0, 1, 2), where(y < 0, x, y))"),
        (
            "k = n + 1\n2 * (k > 1 ? x : y if fast else 0)",
            "k = n + 1\n2 * (x if k > 1 else y if fast else 0)",
        ),
        ("// it's simple\nt = x; // so\nt /* a */ + y // x plus y", "t = x\nt + y"),
        ("x + y // 注释", "x + y"),
        ("(x\n  // n) + y // n if fast else x // abs(y)", "(x//n) + y//n if fast else x//abs(y)"),
        ("−x² + y⁻¹ – (x — y)³", "-x ** 2 + y ** -1 - (x - y) ** 3"),
        ("α·x × √(2/π) ÷ √y", "alpha * x * sqrt(2 / pi) / sqrt(y)"),
        ("where((x ≤ 0) ≠ (y ≥ 0), −∞, ﬂoor(𝑥))", "where((x <= 0) != (y >= 0), -inf, floor(x))"),
        ("x₁ = x\nλ = 𝛼\nx₁ * λ", "x1 = x\nlambd = alpha\nx1 * lambd"),
        ("x\xa0*\u2009y\u200b\u3000+\ufeff1", "x * y + 1"),
        ("ｍａｘｉｍｕｍ（ｘ，０。５）＊ｙ　＃ 注释，it's", "maximum(x, 0.5) * y"),
        (
            "x if mode ＝＝ “甲，−” or mode == ‘b’ else y",
            "x if mode == '甲，−' or mode == 'b' else y",
        ),
    ],
)
def test_a_fused_formula_is_read_as_its_clean_twin(same, typed, clean):
    same(entry(typed), entry(clean))


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("np.max(x, 0, keepdim=True) + torch.max(y)", "max(x, axis=0, keepdim=True) + max(y)"),
        ("torch.cat([x, np.expand_dims(y, 0)])", "concat([x, unsqueeze(y, 0)])"),
        ("cast(x, torch.float) + cast(y, np.float16)", "cast(x, 'float32') + cast(y, 'float16')"),
        ("x / math.sqrt(n) * np.sqrt(y)", "x / n ** 0.5 * sqrt(y)"),
        ("reshape(x, [i // n for i in range(2)])", "reshape(x, [i//(n) for i in range(2)])"),
        ("x * math.log(2) + (x + y).absolute()", "x * 0.6931471805599453 + abs(x + y)"),
        ("!x && ndim(y) > 1", "logical_and(logical_not(x), ndim(y) > 1)"),
        ("reshape(x, n > 0 ? shape(y)[1:] : [n])", "reshape(x, shape(y)[1:] if n > 0 else [n])"),
    ],
)
def test_a_composite_is_read_as_its_clean_twin(same, typed, clean):
    same(entry(typed, "composite"), entry(clean, "composite"))


def test_a_rule_may_use_other_names_for_the_gradient(same):
    head = entry("t = exp(x)\nt * y")
    same(
        f"{head}  backward:\n    x: t > 0 ? out_grad · out : grad_output\n    y: None\n",
        f"{head}  backward:\n    x: where(t > 0, grad * out, grad)\n    y: none\n",
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("1 / ‸2x", "write `2 * x`"),
        ("‸2π * x", "write `2 * pi`"),
        ("‸2(x + 1)", "write `2 * (...)`"),
        ("f = y\n‸0.5f * x", "write `0.5 * f`"),
        ("‸x(1 - x)", "write `x * (...)`"),
        ("‸(x + 1)(x - 1)", "a product needs `*`"),
        ("x‸^{2}", "a power is written **"),
        ("‸x.to(tl.float32)", "no cast in a fused formula"),
        ("‸αx", "write `alpha * x`"),
        ("0.5 ‸x", "write a product with `*`"),
        ("x * ‸√2/π", "write `sqrt(...)`"),
        ("sin‸²(x)", "`f(x) ** n`"),
        ("‸e ** x", "`exp(x)`"),
        ("1 + ‸|x|", "`abs(x)`"),
        ("\\‸frac{x}{y}", "LaTeX"),
        ("x‸、2", "write `,` or `/`"),
        ("x‸——y", "`_` for an underscore"),
        ("x * y ‸// product", "a comment starts with `#`"),
        ("x > 0 ‸? x", "`where(test, a, b)`"),
        ("β = 2\nβ * ‸beta * x", "rename one"),
        ("‸math.log(x, 2)", "`log(x) / log(b)`"),
        ("‸exp2f(x)", "`2 ** x`"),
        ("‸fmod(x, y)", "for the sign of x, or `x % y`"),
        ("‸roundf(x)", "away from 0"),
        ("‸np.fmax(x, y)", "keeps a NaN"),
        ("‸jax.nn.gelu(x)", "approximate=True"),
        ("‸jax.lax.clamp(0, x, 1)", "with x first"),
        ("‸torch.equal(x, y)", "write equal_all"),
        ("‸torch.max(x, 1)", "maximum(x, y)"),
        ("‸np.std(x)", "unbiased=False"),
        ("‸F.linear(x, y)", "[out, in]"),
        ("‸np.split(x, 2)", "with no prefix"),
        ("x * ‸self.eps", "put 'eps' in 'args'"),
        ("pi = 3\nx * pi * ‸np.pi", "rename it"),
        ("ｘ²·np.exp（−π）≤ 1e-5f ? ‸ｔｙｐｏ : y", "unknown name 'typo'"),
        ("√(x) + torch.‸sigmod(y)".replace("torch.‸", "‸torch."), "did you mean 'sigmoid'?"),
    ],
)
def test_what_is_unclear_is_refused_with_its_mend(expect, formula, message):
    expect(entry(formula), message)


def test_what_a_composite_would_misread_is_refused(expect):
    expect(entry("x ‸· y", "composite"), "`@` for a matrix product")
    expect(entry("‸2 * x^2 + 1", "composite"), "a power is written **")


def test_the_names_of_an_entry_are_never_rewritten(meaning):
    args = "Tensor {}, Tensor {}, float {}"
    formula = "{0} = -{1}\n{0} * {2} * {3}"
    for names in (("e", "true", "F", "PI"), ("none", "null", "math", "out_grad")):
        _, _, found = meaning(entry(formula.format(*names), args=args.format(*names[1:])))
        product = found["body"][1]
        assert [term.name for term in (*product.args[0].args, product.args[1])] == [
            names[0],
            *names[2:],
        ]


def test_the_ops_of_a_file_are_never_rewritten(meaning, expect):
    own = "".join(
        f"- {{op: {n}, args: (Tensor x), elementwise: x}}\n" for n in ("ln", "exp", "cot")
    )
    call = meaning(own + entry("ln(cot(x))"))[2]["body"][1]
    assert [(each.name, each.callee.registry) for each in (call, call.args[0])] == [
        ("ln", "user"),
        ("cot", "user"),
    ]
    for formula in ("‸np.exp(x)", "‸expf(x)"):
        expect(own + entry(formula), "'exp' is this file's own op")


@pytest.mark.parametrize(
    ("body", "formula", "message"),
    [
        ("rowwise", "‸max(x, 0)", "did you mean 'maximum'? row_max()"),
        ("rowwise", "‸x.max(-1)", "write row_max() to reduce along a row, or maximum()"),
        ("elementwise", "‸np.max(x, 0)", "use `composite`, or `rowwise` with row_max()"),
        ("elementwise", "‸F.softmax(x, -1)", ": 'softmax' works on whole rows"),
    ],
)
def test_the_advice_on_a_reduction_fits_the_call(expect, body, formula, message):
    expect(entry(formula, body), message)


def test_the_tables_name_real_ops(library):
    assert {*synonyms.OPS.values(), *synonyms.AS_IN_JAX} <= library.ops.keys()
    assert not {*synonyms.OPS, *synonyms.RECIPES} & library.ops.keys()
