"""Fixtures of the tests that run once for each instruction set."""

import numpy as np
import pytest

import gradsmith as gs


@pytest.fixture(autouse=True)
def _several_threads(_fresh_settings):
    """Work is cut into tasks however few cores there are, and NumPy overflows quietly."""
    gs.set_num_threads(3)
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(scope="session")
def layouts():
    """Gives tensors that hold an array's values, each with other strides."""

    def tensors(array):
        axes = range(array.ndim)
        backwards = tuple(slice(None, None, -1) for _ in axes)
        padded = np.pad(array, 1)
        return [
            gs.to_tensor(array),
            gs.to_tensor(array.T).T,
            gs.to_tensor(array[backwards])[backwards],
            gs.to_tensor(np.repeat(array, 2, -1))[..., ::2],
            gs.to_tensor(padded)[tuple(slice(1, -1) for _ in axes)],
        ]

    return tensors
