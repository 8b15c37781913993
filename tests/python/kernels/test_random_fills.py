"""`uniform_`, `normal_` and `bernoulli_`."""

import numpy as np
import pytest
from array_cases import DTYPES, FLOATS

import gradsmith as gs

COUNT = 40_000
FILLS = {
    "uniform_": (lambda x: x.uniform_(2, 5), 3.5, 0.75),
    "normal_": (lambda x: x.normal_(-1, 3), -1, 9),
    "bernoulli_": (lambda x: x.bernoulli_(0.2), 0.2, 0.16),
}
with_each_fill = pytest.mark.parametrize("name", FILLS)


@with_each_fill
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_fill_of_a_view_has_its_moments_and_spares_the_rest(name, dtype):
    fill, mean, variance = FILLS[name]
    base = gs.full([COUNT, 2], 99, dtype)
    column = base[::-1, 1]
    assert fill(column) is column and base.inplace_version == 1
    spared, values = base.numpy().astype(float).T
    assert (spared == 99).all()
    assert values.mean() == pytest.approx(mean, abs=5 * np.sqrt(variance / COUNT))
    assert values.var() == pytest.approx(variance, rel=0.05)


@with_each_fill
def test_a_fill_follows_the_seed_and_not_the_layout(name):
    fill = FILLS[name][0]
    gs.seed(3)
    first, second = fill(gs.zeros([9, 11])).tolist(), fill(gs.zeros([9, 11])).tolist()
    gs.seed(3)
    assert fill(gs.zeros([11, 9]).T).tolist() == first != second


@with_each_fill
def test_a_fill_cuts_off_the_gradient_of_what_it_replaces(name, leaf):
    x = leaf([1, 2, 3])
    h = x * 2
    FILLS[name][0](h[1:])
    h.backward()
    assert x.grad.tolist() == [2, 0, 0]
    with pytest.raises(RuntimeError, match="leaf"):
        FILLS[name][0](x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_stays_below_its_maximum(dtype):
    values = gs.zeros([COUNT], dtype).uniform_(2, 4).numpy().astype(float)
    assert values.min() >= 2 and 3 < values.max() < 4


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("p", [0, 1])
def test_a_certain_bernoulli_is_constant_in_every_dtype(dtype, p):
    assert set(gs.full([999], 1 - p, dtype).bernoulli_(p).tolist()) == {p}


@pytest.mark.parametrize(
    ("error", "dtype", "fill"),
    [
        (TypeError, "int32", gs.Tensor.uniform_),
        (TypeError, "int32", gs.Tensor.normal_),
        (ValueError, "float32", lambda x: x.uniform_(2, 1)),
        (ValueError, "float32", lambda x: x.normal_(0, -1)),
        (ValueError, "float32", lambda x: x.bernoulli_(1.5)),
        (ValueError, "float32", lambda x: x.bernoulli_(float("nan"))),
    ],
)
def test_a_refused_fill_changes_nothing(error, dtype, fill):
    x = gs.full([2], 7, dtype)
    with pytest.raises(error):
        fill(x)
    assert x.tolist() == [7, 7] and x.inplace_version == 0
