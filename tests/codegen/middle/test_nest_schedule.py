"""What the stages of a loop nest go through, and what a nest refuses to compute."""

import re

import pytest


def test_no_stage_of_attention_has_the_axes_of_both_keys_and_values(generate):
    files = generate(
        "- op: f\n  args: (Tensor q, Tensor k, Tensor v)\n"
        "  shapes: {q: i d, k: j d, v: j e, out: i e}\n"
        '  rowwise: row_sum(softmax(row_sum(q * k, "d"), "j") * v, "j")'
    )
    stages = re.findall(r"Kind::Map,\s+0b(\d+)", files["functors_0.h"])
    assert max(axes.count("1") for axes in stages) == 3


SCAN = """
- op: f
  args: (Tensor x, Tensor k)
  shapes: {{x: t, k: t, out: t}}
  dtypes: {{default: floats, k: integers, out: int64}}
  rowwise: {}
"""


@pytest.mark.parametrize("body", ["‸row_scan(1, k) + x", "‸row_scan(x > 0, 2 * k + 1)"])
def test_an_integer_result_is_not_a_scan_of_an_integer_input(expect, body):
    expect(SCAN.format(body), "computes in floats, and would round 'out'")


@pytest.mark.parametrize("body", ["row_scan(1, x > 0) + k", "row_scan(1, x * k)"])
def test_it_may_be_a_scan_of_conditions_or_floats(generate, body):
    assert "Kind::Scan" in generate(SCAN.format(body))["functors_0.h"]
