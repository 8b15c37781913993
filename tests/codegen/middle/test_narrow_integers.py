"""Which integer dtypes a formula may be computed in, without differing from int64."""

import re

import pytest

DTYPES = ["bool", "int8", "uint8", "int16", "int32"]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x * y + 1", DTYPES),
        ("where(x > y, x - y, 0)", DTYPES),
        ("maximum(x, y) // y", DTYPES[1:]),
        ("x * y > 0", ["bool"]),
        ("(x + y) // 2", []),
        ("maximum(x, 200) + y", ["uint8", "int16", "int32"]),
        ("maximum(x, -1) + y", ["bool", "int8", "int16", "int32"]),
        ("x * 256 + y", DTYPES[1:]),  # True times 256 is true, and its low byte is not.
        ("abs(x) > y", []),
    ],
)
def test_a_formula_stays_narrow_only_if_no_comparison_sees_a_wrapped_value(
    generate, formula, expected
):
    text = f"- op: f\n  args: (Tensor x, Tensor y)\n  elementwise: {formula}\n  dtypes: all"
    bits = int(re.search(r"kNarrow = (\w+);", generate(text)["functors_0.h"])[1], 0)
    assert [dtype for i, dtype in enumerate(DTYPES) if bits >> i & 1] == expected
