"""The generated value tests can fail."""

import numpy as np
import pytest
from op_checks import check_edge_values, check_values

from gradsmith._testing.samples import Case, Input

CASES = [Case([Input((37,))])]


@pytest.mark.parametrize(
    ("dtype", "error"),
    [("float64", 1e-13), ("float32", 1e-4), ("float16", 4e-3), ("float8_e4m3fn", 0.25)],
)
def test_a_small_error_is_caught(dtype, error):
    check_values("tanh", np.tanh, dtype, CASES)
    with pytest.raises(AssertionError):
        check_values("tanh", lambda x: np.tanh(x) * (1 + error), dtype, CASES)


@pytest.mark.parametrize("wrong", [lambda x: -x[None], lambda x: x, lambda x: -x * 1.0])
def test_a_wrong_shape_value_or_dtype_is_caught(wrong):
    check_values("neg", np.negative, "int32", CASES)
    with pytest.raises(AssertionError):
        check_values("neg", wrong, "int32", CASES)


def test_an_op_that_no_sample_exercises_fails():
    with pytest.raises(pytest.fail.Exception, match="no sample"):
        check_values("neg", np.negative, "uint8", [Case([Input((3,), bounds=(-2, -1))])])


def test_an_early_overflow_is_caught():
    with pytest.raises(AssertionError):
        check_edge_values("exp", lambda x: np.where(x > 88.5, np.inf, np.exp(x)), "float32")
