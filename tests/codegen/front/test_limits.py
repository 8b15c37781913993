"""A short text that would take for ever, or a long one, is refused at a stated limit."""

import pytest

HEAD = "- op: f\n  args: (Tensor x, int[] sizes = [1], int n = 1)\n"


def chain(count, body, formula):
    """Ops that each call the one before, which the formula knows as `{0}`."""
    formulas = ["sin(x)", *(formula.format(f"f{index}") for index in range(count - 1))]
    return "".join(
        f"- op: f{index}\n  args: (Tensor x)\n  {body}: {each}\n"
        for index, each in enumerate(formulas)
    )


def doubling(first, step, last):
    lines = [f"v{index + 1} = {step.format(f'v{index}')}" for index in range(40)]
    lines = ["_ = sizes", "_ = n", f"v0 = {first}", *lines, last.format("v40")]
    return HEAD + "\n    ".join(["  elementwise: |", *lines])


def with_sample(text):
    return f"{HEAD}  composite: x\n  samples: {{{text}}}\n"


ALIASES = ", ".join(f"&a{index + 1} [{f'*a{index}, ' * 10}]" for index in range(12))
PAST_A_LIMIT = {
    "inlining": (chain(15, "elementwise", "{0}({0}(x))"), "over 30000 calls"),
    "chain": (chain(200, "composite", "{0}(x)"), "at most 50 deep"),
    "attributes": (doubling("n", "{0} * {0}", "x * {0}"), "over 1000 parts"),
    "tests": (doubling("n > 0", "{0} and {0}", "x if {0} else -x"), "over 1000 parts"),
    "aliases": (with_sample(f"sizes: [&a0 1, {ALIASES}]"), "at most 100000 characters"),
    "own alias": (with_sample("sizes: &a [*a]"), "nested more than 20 deep"),
    "nesting": (with_sample(f"sizes: {'[' * 21}{']' * 21}"), "nested more than 20 deep"),
    "nesting past the parser": ("- " * 5000, "nested too deeply"),
    "signature": (f"- op: f\n  args: (int a = {'-' * 10**5}1)\n", "at most 100000 characters"),
    "rank": (with_sample(f"x: {[1] * 17}"), "at most 16 axes"),
    "elements": (with_sample("x: [0, 2000000000]"), "100000 elements"),
    "file": ("#" * (4 << 20) + "\n", "at most 4 MiB"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_registry_past_a_limit_is_refused(errors, case):
    text, complaint = PAST_A_LIMIT[case]
    found = errors(text.encode())
    assert found and all(complaint in line for line in found), found


def test_a_chain_of_calls_may_reach_its_limit(compile_text):
    assert len(compile_text(chain(50, "composite", "{0}(x)")).codes) == 50


def test_shared_tensor_terms_are_not_written_out(generate):
    assert len(generate(doubling("x", "{0} * {0}", "{0}"))["functors_0.h"]) < 20_000


def test_a_formula_shows_a_bounded_number_of_unknown_names(errors):
    names = ", ".join(f"u{index}" for index in range(2000))
    assert len(errors(f"{HEAD}  composite: concat([{names}])\n")) == 50
