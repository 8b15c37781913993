"""These tests need a GPU, or its emulation. The default place is the CPU, as a user finds it."""

import ctypes
import os

import numpy as np
import pytest

import gradsmith as gs


@pytest.fixture(autouse=True)
def _from_the_cpu(_fresh_settings):
    if gs.device.cuda.device_count() == 0:
        pytest.skip("there is no GPU, and GRADSMITH_CUDA_LIBRARY names no emulation")
    gs.set_device("cpu")
    with np.errstate(all="ignore"):
        yield
    gs.device.cuda.set_tf32_enabled(False)
    gs.device.cuda.set_cudnn_enabled(True)


@pytest.fixture
def gpu():
    return gs.CUDAPlace(0)


@pytest.fixture
def second_gpu():
    if gs.device.cuda.device_count() < 2:
        pytest.skip("there is only one GPU")
    return gs.CUDAPlace(1)


@pytest.fixture
def emulation():
    """What the stand-in of the CUDA runtime has counted."""
    if "emulation" not in gs.device.cuda.get_device_name(0):
        pytest.skip("only the emulation sees the calls of CUDA")
    library = ctypes.CDLL(os.environ["GRADSMITH_CUDA_LIBRARY"])
    library.emulation_fail_call.argtypes = [ctypes.c_int64]
    return library


@pytest.fixture
def count_launches(emulation):
    """Counts the kernels and the calls of cuBLAS and cuDNN that a function queues."""

    def count(function, *args):
        before = emulation.emulation_launches()
        function(*args)
        return emulation.emulation_launches() - before

    return count


@pytest.fixture
def count_library_calls(emulation):
    """Counts a function's calls of cuBLAS and cuDNN, under names such as "gemm bfloat16"."""
    kinds = ("gemm", "gemm with bias", "convolution")
    names = [
        f"{k} {dtype}" for k in kinds for dtype in ("float16", "bfloat16", "float32", "float64")
    ]

    def count(function, *args):
        before = [emulation.emulation_library_calls(name.encode()) for name in names]
        function(*args)
        after = [emulation.emulation_library_calls(name.encode()) for name in names]
        return {name: b - a for name, a, b in zip(names, before, after, strict=True) if b > a}

    return count


@pytest.fixture
def with_gradients():
    """Gives a function's result and its gradients, for a seed that only the shape decides.

    The arrays are rounded to `dtype`, and the work is done in `compute` if that is given.
    """

    def run(function, arrays, dtype, place, compute=None):
        def tensor(array):
            return gs.to_tensor(array, dtype, place=place).astype(compute or dtype)

        inputs = [tensor(array) for array in arrays]
        for each in inputs:
            each.stop_gradient = False
        gs.seed(3)
        result = function(*inputs)
        seed = tensor(np.random.default_rng(1).normal(size=result.shape)).astype(result.dtype)
        found = [result, *gs.grad(result, inputs, seed)]
        assert all(each.place == inputs[0].place for each in found)
        return [each.numpy().astype(float) for each in found]

    return run


@pytest.fixture
def assert_near():
    """Requires arrays to be within a few roundings in `dtype` of the largest expected value."""
    shares = {"bfloat16": 2e-2, "float16": 3e-3, "float32": 2e-5, "float64": 1e-12}

    def check(actual, expected, dtype):
        for got, wanted in zip(actual, expected, strict=True):
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(got, wanted, 0, shares[dtype] * largest)

    return check


@pytest.fixture
def matches_float64(with_gradients, assert_near):
    """Holds a function's result and gradients on a GPU to those of the CPU in float64."""

    def check(function, arrays, dtype, place="gpu:0"):
        expected = with_gradients(function, arrays, dtype, "cpu", "float64")
        assert_near(with_gradients(function, arrays, dtype, place), expected, dtype)

    return check


@pytest.fixture
def agrees(gpu):
    """Requires that a function of tensors gives on the GPU what it gives on the CPU."""

    def check(function, *arrays, rtol=0.0, atol=0.0):
        expected = function(*(gs.to_tensor(array) for array in arrays))
        actual = function(*(gs.to_tensor(array, place=gpu) for array in arrays))
        assert (actual.place, actual.shape, actual.dtype) == (gpu, expected.shape, expected.dtype)
        wide = float if "float" in actual.dtype.name else int
        got, wanted = actual.numpy().astype(wide), expected.numpy().astype(wide)
        if rtol == atol == 0:
            np.testing.assert_array_equal(got, wanted)
        else:
            np.testing.assert_allclose(got, wanted, rtol, atol)

    return check
