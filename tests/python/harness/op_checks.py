"""What the generated Python tests of every op call."""

import itertools
import math

import numpy as np
import pytest
from devices import DEVICE, ON_GPU, default_device

import gradsmith as gs
from gradsmith._testing.references import expected_results
from gradsmith._testing.samples import mapped
from gradsmith._testing.values import Subject, assert_close, check_call, gradients


def _lengthened(array):
    """Samples are shorter than the 16 bytes that a GPU's thread takes at a time."""
    return np.tile(array, 16) if array.ndim and array.shape[-1] != 1 else array


def _check_against_cpu(subject, args, dtype, has_patterns):
    """With the CPU as the default place, so that a constant which misses the GPU is found."""
    info = subject.info
    # Patterns tie the sizes together, and their cases have a long form of each axis anyway.
    if info["body"] in ("elementwise", "rowwise") and not has_patterns:
        args = mapped(_lengthened, np.ndarray, args)
    arrays = []
    mapped(arrays.append, np.ndarray, args)

    def outcomes(place):
        with default_device("cpu" if arrays else place):
            found = subject.run(mapped(lambda a: gs.to_tensor(a, place=place), np.ndarray, args))
            if info["differentiable"] and "float8" not in dtype:
                found += [g for _, g in gradients(subject, args, place) if g is not None]
        assert all(str(each.place) == f"Place({place})" for each in found)
        return [each.numpy() for each in found]

    # The devices add a row up in different orders, and it is now 16 times as long.
    slack = 4 if info["body"] == "rowwise" else 1
    for actual, expected in zip(outcomes(DEVICE), outcomes("cpu"), strict=True):
        assert actual.dtype == expected.dtype
        # A float64 result of narrower floats may have been computed in float32.
        is_widened = (
            arrays and actual.dtype == np.float64 and dtype in ("float16", "bfloat16", "float32")
        )
        precision = "float32" if is_widened else actual.dtype.name
        # The last bit of a float32 may round a narrow result the other way.
        assert_close(actual, expected, precision, roundings=4, slack=slack)


def check_values(name, reference, dtype, cases, has_patterns=False, runs_on_cpu=True, **facts):
    subject = Subject(gs._C._op_function(name), reference, cases, **facts)
    calls = list(subject.calls(dtype))
    if not calls:
        pytest.fail(f"no sample of {name} suits {dtype}")
    for case, args in calls:
        if ON_GPU and runs_on_cpu:
            _check_against_cpu(subject, args, dtype, has_patterns)
        check_call(subject, case, args, dtype)


def _edge_values(dtype):
    limits = np.finfo(dtype)
    overflow = math.log(limits.max)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 1e-20, 1e-5, 0.5, 1 - limits.epsneg, 1, 1.5]
    sizes += [2, 2.5, 3, math.pi / 2, math.pi, 20, overflow - 0.1, overflow + 0.1, overflow + 12]
    sizes += [1e4, 2.0**31, 1e18, limits.max, math.inf]
    return np.array([*sizes, *(-size for size in sizes), math.nan], dtype)


def check_edge_values(name, reference, dtype):
    """A primitive on zeros, subnormals, infinities and its own overflow, to 4 ulp."""
    info = gs.op_info(name)
    values = _edge_values(dtype)
    args = list(np.array(list(itertools.product(values, repeat=len(info["args"])))).T)
    actual = gs._C._op_function(name)(*map(gs.to_tensor, args)).numpy()
    (expected,) = expected_results(reference, info, args)
    with np.errstate(all="ignore"):
        expected = expected.astype(actual.dtype)
        limits = np.finfo(dtype)
        close = np.isclose(actual, expected, 4 * limits.eps, 4 * limits.smallest_subnormal, True)
    wrong = [([arg[i] for arg in args], actual[i], expected[i]) for i in np.flatnonzero(~close)]
    assert not wrong, f"(arguments, got, expected): {wrong[:5]}"
