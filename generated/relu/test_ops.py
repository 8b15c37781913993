"""Each op against its reference, and replayed. Generated from the op registry; do not edit."""

import pytest
from devices import ON_GPU
from op_checks import check_edge_values, check_values
from replay_checks import check_replay

from gradsmith._codegen.reference import namespace
from gradsmith._testing.samples import Case, Input

globals().update(namespace())


def _gs_relu(x):
    return np.maximum(x, 0)


def cases_of_relu():
    return [
        Case([Input((2, 3))]),
        Case([Input(())]),
        Case([Input((0, 3))]),
        Case([Input((37,))]),
    ]


@pytest.mark.parametrize("dtype", ['float8_e4m3fn', 'float8_e5m2', 'float16', 'bfloat16', 'float32', 'float64'])
def test_values_of_relu(dtype):
    check_values("relu", _gs_relu, dtype, cases_of_relu())


def test_replay_of_relu(tmp_path):
    names = ['relu', 'relu_']
    check_replay(names, _gs_relu, ['float8_e4m3fn', 'float8_e5m2', 'float16', 'bfloat16', 'float32', 'float64'], cases_of_relu(), tmp_path)
