"""Each op against its reference. Generated from the op registry; do not edit."""

import math
from math import inf, nan

import numpy as np
import pytest
from op_checks import check_edge_values, check_values

from gradsmith._testing.references import by_rows as _by_rows
from gradsmith._testing.samples import Case, Input


def _gs_relu(x):
    return np.maximum(x, 0)


@pytest.mark.parametrize("dtype", ['float8_e4m3fn', 'float8_e5m2', 'float16', 'bfloat16', 'float32', 'float64'])
def test_values_of_relu(dtype):
    cases = [
        Case([Input((2, 3))]),
        Case([Input(())]),
        Case([Input((0, 3))]),
        Case([Input((37,))]),
    ]
    check_values("relu", _gs_relu, dtype, cases)
