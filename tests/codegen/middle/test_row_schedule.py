"""How a rowwise formula is cut into sweeps, what it saves, and what it may not do."""

import re

import pytest


def entry(formula, args=None, more=""):
    args = args or ("Tensor x, Tensor w" if re.search(r"\bw\b", formula) else "Tensor x")
    return f"- op: f\n  args: ({args})\n  rowwise: {formula}\n{more}"


def forward_sweeps(generate, formula):
    """The number of reductions in each."""
    code = generate(entry(formula))["functors_0.h"].partition("struct Backward {")[0]
    return [each.count("rowwise::Reduce<") for each in code.split("rowwise::Sweep<")[1:]]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x * row_sum(x)", [1, 0]),
        ("row_sum(x * w) / row_max(w) + row_sum(x * w)", [2, 0]),
        ("row_min(x * row_sum(x - row_max(x)))", [1, 1, 1, 0]),
        ("row_sum(row_max(x))", [1, 0]),
    ],
)
def test_each_reduction_runs_once_and_as_early_as_it_can(generate, formula, expected):
    assert forward_sweeps(generate, formula) == expected


def test_a_costly_term_is_kept_for_a_later_pass(generate):
    code = generate(entry("exp(x) / row_sum(exp(x))"))["functors_0.h"]
    assert code.partition("struct Backward")[0].count("math::exp(") == 1


def test_costly_terms_are_computed_again_if_too_many_would_be_kept(generate):
    total = " + ".join(f"sin({i} * x)" for i in range(2, 16))
    product = total.replace("+", "*")
    code = generate(entry(f"row_sum({total}) * {product}"))["functors_0.h"]
    assert code.partition("struct Backward")[0].count("math::sin(") == 2 * 14


def test_a_norm_is_one_kernel_each_way_and_saves_only_its_inputs(generate):
    files = generate(entry("x * rsqrt(row_mean(x * x) + 1e-6) * w"))
    assert set(re.findall(r"node->save_(\w+)\(\d, (\w+)\)", files["ops_0.cpp"])) == {
        ("input", "x"),
        ("input", "w"),
    }
    assert files["cpu_0.cpp"].count("by_rows<") == files["cuda_0.cu"].count("by_rows<") == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (entry("x / ‸sum(x)"), "did you mean 'row_sum'?"),
        (entry("row_sum(x, ‸0)"), "rows lie along the last axis"),
        (entry("x / ‸numel(x)"), "it has row_length()"),
        (entry("x * ‸row_sum(2)"), "needs a tensor"),
        (entry("row_sum(x)", "Tensor x, int dim", "  axis: ‸axis"), "did you mean 'dim'?"),
        (entry("row_sum(x)", more="  dtypes: ‸numbers"), "computes in floats"),
        (entry("row_sum(x)", more="  surrogate: ‸maybe"), "true or false"),
        (entry("‸softmax(x)").replace("rowwise", "elementwise"), "use `rowwise`"),
    ],
)
def test_mistakes(expect, text, message):
    expect(text, message)
