"""Checks a row's results, with tolerances that follow how much bfloat16 rounds them.

No fixed tolerance suits bfloat16: it moves the result of one convolution by 0.2%, and some
gradients of ResNet-50 by a hundred times that. So PyTorch also computes such a row in float32, and
both libraries are compared with that reference. If PyTorch's own bfloat16 gradient is 4% off,
gradsmith's may be `MARGIN` * 4% off. A row's own tolerance is the least that is allowed.
"""

import numpy as np

from tools.bench.agreement import Result, Results, check_agreement
from tools.bench.errors import BenchError
from tools.bench.libraries import Column

MARGIN = 2.0
# Zeros are off by 1, so they never pass.
LOOSEST = 0.8


def disagreement(title: str, ours: Results, theirs: Results, reference: Results | None) -> str:
    """Describes each result that is too far off, and is empty if there is none."""
    expected = theirs
    if reference is not None:
        expected = {name: _loosened(each, theirs[name]) for name, each in reference.items()}
    try:
        check_agreement(title, {Column.GRADSMITH: ours, Column.TORCH: expected})
    except BenchError as error:
        return str(error)
    return ""


def _loosened(exact: Result, rounded: Result) -> Result:
    values = exact.values.astype(np.float64)
    error, scale = (float(np.square(each).sum()) for each in (rounded.values - values, values))
    if not (scale and np.isfinite(error)):
        return exact
    allowed = min(MARGIN * (error / scale) ** 0.5, LOOSEST)
    return Result(exact.values, max(exact.tolerance, allowed))
