"""Mistakes in comprehensions, variadic arguments, paddings and optional results."""

import pytest


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("reshape(x, [‸i / 2 for i in range(3)])", "this item must be int, not float"),
        ("reshape(x, [i for i in range(‸0.5)])", "a count must be int, not float"),
        ("reshape(x, [1 for i in range(3)] + [‸i])", "unknown name 'i'"),
        ("reshape(x, ‸padding)", "must be int[], not Padding"),
        ("‸max_pool1d(x, 2)", "of which some may be None"),
        ("y, mask = max_pool1d(x, 2)\n    y * ‸mask", "may be None here"),
        ("‸builtin", "only the library has builtins"),
    ],
)
def test_a_mistake_in_a_composite(expect, formula, message):
    entry = "- op: f\n  args: (Tensor x, Padding padding = 'SAME')\n  composite: |\n"
    expect(f"{entry}    {formula}\n", message)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("Tensor *‸x", "only a Tensor[] that is the last"),
        ("Tensor[] *‸x, int n", "only a Tensor[] that is the last"),
        ("Tensor x, Padding p = ‸'full'", "not a valid Padding"),
        ("Tensor x, float[] f = ‸['a']", "not a valid float[]"),
    ],
)
def test_a_mistake_in_a_signature(expect, args, message):
    expect(f"- op: f\n  args: ({args})\n  composite: x\n", message)


@pytest.mark.parametrize(
    ("output", "body"),
    [("Tensor? a, Tensor b", "composite"), ("Tensor a, Tensor? b", "elementwise")],
)
def test_only_a_composites_later_results_are_optional(expect, output, body):
    entry = f"- op: f\n  args: (Tensor x)\n  output: ‸({output})\n  {body}: x, x\n"
    expect(entry, "only a composite's results after the first")
