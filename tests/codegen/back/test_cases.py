"""The calls, the derived reference and the docstring of an op that has `shapes`."""

import numpy as np
import pytest

from codegen.back import cases, docstrings, python, references
from codegen.ir.model import TensorSample
from codegen.reference import namespace

ROPE = """
- op: f
  args: (Tensor x, Tensor c, Tensor gain)
  shapes: {x: ... t (2 h), c: t h, gain: ..., out: ... t (2 h)}
  elementwise: '[gain * x[1], c * x[0]]'
"""
PICK = """
- op: f
  args: (Tensor x, Tensor label, int ignore = -100)
  shapes: {x: ... v, label: ..., out: ...}
  dtypes: {default: floats, label: integers}
  rowwise: where(label == ignore, 0, row_at(x, %s))
"""
BLOCKS = """
- op: f
  args: (Tensor x, int block%s)
  output: (Tensor codes, Tensor size)
  shapes: {x: ... (n block), codes: ... (n block), size: ... n}
  dtypes: {default: floats, codes: int8, size: float32}
  rowwise: x / row_max(x, "block"), row_max(x, "block")
"""


@pytest.fixture(scope="module")
def made(compile_text):
    return lambda text: cases.cases(compile_text(text).registry.ops["f"])


def shapes(case):
    return [getattr(value, "shape", value) for value in case.arguments.values()]


def test_the_patterns_give_shapes_that_fit_and_vary_every_axis(made):
    found = [shapes(case) for case in made(ROPE)]
    assert found[0] == [(2, 3, 8), (3, 4), (2,)]
    assert all(x[-2:] == (c[0], 2 * c[1]) for x, c, _ in found)
    assert {len(x) for x, _, _ in found} == {2, 3, 4}
    assert {0, 1, 37} <= {c[0] for _, c, _ in found} & {c[1] for _, c, _ in found}
    assert any(x[:-2] == (2, 1) and gain == (3,) for x, _, gain in found)
    assert any(gain == 2 for _, _, gain in found)


@pytest.mark.parametrize(
    ("text", "sample", "expected"),
    [
        (ROPE, "{x: [5, 6, 7, 2]}", [(5, 6, 7, 2), (7, 1), (5, 6)]),
        (ROPE, "{c: [2, 5], gain: []}", [(2, 10), (2, 5), ()]),
        (BLOCKS % " = 16", "{}", [(2, 48), 16]),
        (BLOCKS % " = 16", "{block: 3}", [(2, 12), 3]),
        (BLOCKS % "", "{x: [35]}", [(35,), 5]),
    ],
)
def test_a_partial_sample_is_completed(made, text, sample, expected):
    assert shapes(made(f"{text}  samples: [{sample}]")[0]) == expected


@pytest.mark.parametrize(
    ("index", "value"),
    [
        ("label", lambda label: label),
        ("label + 7", lambda label: label + 7),
        ("2 * label - 1", lambda label: 2 * label - 1),
        ("where(label == ignore, 0, label // 3)", lambda label: label // 3),
    ],
)
def test_every_value_of_an_index_is_valid(made, index, value):
    for case in made(PICK % index):
        x, label = case.arguments["x"], case.arguments["label"]
        assert isinstance(label, TensorSample) and label.dtype in ("int32", "int64")
        if not case.may_refuse:
            assert all(0 <= value(end) < x.shape[-1] for end in label.bounds)


@pytest.mark.parametrize(
    ("body", "pattern", "expected"),
    [
        ('row_sum(x * w, "i j")', "...", lambda x, w: (x * w).sum((1, 2))),
        ("x + w", "... j i", lambda x, w: (x + w).transpose(0, 2, 1)),
        ('row_mean(x, "i") + w', "... (j i)", lambda x, w: (x.mean(1) + w).repeat(3, 1)),
        (
            '[row_max(x, "i"), w]',
            "... (j 2)",
            lambda x, w: np.stack([x.max(1), [w, w]], -1).reshape(2, 8),
        ),
        ('row_at(x + w, 2, "i")', "... j", lambda x, w: x[:, 2] + w),
        ('x + row_shift(w, 1, "j")', "... i j", lambda x, w: x + np.r_[0, w[:-1]]),
        ('w * row_shift(x, -1, "i", "wrap")', "... i j", lambda x, w: w * np.roll(x, -1, 1)),
        ('x * row_scan(1, w, "i")', "... i j", lambda x, w: x * w * [[1], [2], [3]]),
        (
            'w + row_scan(1, x, "j", True)',
            "... i j",
            lambda x, w: w + x[..., ::-1].cumsum(2)[..., ::-1],
        ),
        (
            'x * w + row_index("i") / row_length("j")',
            "... i j",
            lambda x, w: x * w + [[0], [0.25], [0.5]],
        ),
        ('row_sum(w, "i") + row_sum(row_max(x, "i"), "i")', "... j", lambda x, w: 3 * w + x.max(1)),
        ('x * w * 2 ** -row_index("i")', "... i j", lambda x, w: x * w / [[1], [2], [4]]),
        ("int(3 * x) + w", "... i j", lambda x, w: np.trunc(3 * x) + w),
    ],
)
def test_the_derived_reference_means_what_the_formula_does(compile_text, body, pattern, expected):
    text = f"""
    - op: f
      args: (Tensor x, Tensor w)
      shapes: {{x: ... i j, w: j, out: {pattern}}}
      rowwise: |
        {body}
    """
    registry, names = compile_text(text).registry, namespace()
    for each in references.references([registry.ops["f"]], registry):
        exec("\n    ".join([f"def {each.name}({each.parameters}):", *each.lines]), names)
    random = np.random.default_rng(0)
    x, w = random.normal(size=(2, 3, 4)), random.normal(size=4)
    np.testing.assert_allclose(names["_user_f"](x, w), expected(x, w), 1e-12, strict=True)


def test_a_docstring_gives_the_shapes_and_the_dtypes_of_the_results(compile_text):
    (code,) = compile_text(BLOCKS % " = 4" + "  returns: The codes and their scale.").codes
    text = " ".join(docstrings.docstring(code, python.functions(code.entry)[0]).split())
    assert "x: The input. A tensor of floats with the shape `... (n block)`." in text
    assert "block: An int, which is the size of the axis of this name; `4` by default." in text
    assert "their scale. `codes` has the shape `... (n block)` and the dtype int8." in text
    assert "`size` has the shape `... n` and the dtype float32." in text
