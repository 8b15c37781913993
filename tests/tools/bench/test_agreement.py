"""The check that libraries computed the same thing."""

import numpy as np
import pytest

from tools.bench.agreement import Result, check_agreement
from tools.bench.errors import BenchError
from tools.bench.libraries import Column

GRADSMITH, TORCH, PADDLE = Column.GRADSMITH, Column.TORCH, Column.PADDLE
VALUES = np.linspace(1, 2, 8, dtype=np.float32)


def results(gradient=VALUES):
    return {"value": Result(VALUES), "gradient": Result(gradient)}


@pytest.mark.parametrize("culprit", [GRADSMITH, PADDLE])
@pytest.mark.parametrize(
    ("planted", "cause"),
    [
        (VALUES + np.float32(1e-3) * (np.arange(8) == 5), "is off by 0.001"),
        (np.full(8, np.nan, np.float32), "is not finite"),
        (VALUES[None], "has shape (1, 8), not (8,)"),
        (VALUES.astype(np.float64), "has dtype float64, not float32"),
    ],
)
def test_a_planted_mismatch_is_reported_and_rounding_is_not(culprit, planted, cause):
    rounded = results(np.nextafter(VALUES, 3))
    found = {GRADSMITH: rounded, TORCH: results(), PADDLE: rounded, culprit: results(planted)}
    with pytest.raises(BenchError) as caught:
        check_agreement("add", found)
    heading, problem = str(caught.value).splitlines()
    assert heading == "add: the results disagree"
    assert problem.startswith(f"  {culprit} against torch: gradient {cause}")


def test_tiny_values_are_compared_relative_to_their_size():
    with pytest.raises(BenchError, match="gradient is off"):
        check_agreement("add", {GRADSMITH: results(VALUES * 0), TORCH: results(VALUES * 1e-30)})


def test_a_missing_result_is_a_disagreement():
    with pytest.raises(BenchError, match=r"gave \['value'\], not \['gradient', 'value'\]"):
        check_agreement("add", {GRADSMITH: {"value": Result(VALUES)}, TORCH: results()})
