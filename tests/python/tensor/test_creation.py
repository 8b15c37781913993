"""The edges of the ops that make tensors."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs

SMALL = st.integers(-20, 20)


@given(SMALL, SMALL, SMALL.filter(bool), st.sampled_from([0, 2**62, -(2**62)]))
def test_arange_of_integers_is_range(start, end, step, shift):
    bounds = (start + shift, end + shift, step)
    assert gs.arange(*bounds).tolist() == list(range(*bounds))


def test_arange_spans_all_of_int64():
    bounds = (-(2**63), 2**63 - 1, 2**62)
    assert gs.arange(*bounds).tolist() == list(range(*bounds))


@given(SMALL, SMALL, SMALL.filter(bool))
def test_arange_of_floats_matches_numpy(start, end, step):
    bounds = (start / 10, end / 10, step / 10)
    assert_allclose(gs.arange(*bounds, "float64").numpy(), np.arange(*bounds), atol=1e-13)


@pytest.mark.parametrize("bounds", [(0, 1, 0), (0, math.nan), (0, math.inf), (0, 1, 1e-300)])
def test_arange_refuses_a_range_without_an_end(bounds):
    with pytest.raises((ValueError, MemoryError), match="arange"):
        gs.arange(*bounds)


def test_linspace_hits_both_ends():
    values = gs.linspace(0.1, 0.7, 70_001, "float64").numpy()
    assert (values[0], values[-1]) == (0.1, 0.7)
    assert_allclose(values, np.linspace(0.1, 0.7, 70_001), rtol=1e-15)
    assert gs.linspace(0, 1, 0).shape == [0]


def test_eye_is_exact_in_a_narrow_dtype():
    assert_array_equal(gs.eye(300, 290, "bfloat16").tolist(), np.eye(300, 290))


def test_made_tensors_need_no_gradient(leaf):
    x = leaf([0.5])
    assert all(make(x).stop_gradient for make in (gs.zeros_like, gs.ones_like, gs.bernoulli))


def test_reductions_of_empty_tensors_give_their_identity():
    empty = gs.zeros([0])
    results = [empty.sum(), empty.prod(), empty.any(), empty.all(), empty.logsumexp()]
    assert [each.item() for each in results] == [0, 1, False, True, -math.inf]
    assert math.isnan(empty.mean().item())
    assert gs.zeros([3, 0, 2]).mean(2).shape == [3, 0]
