"""Statements, helpers, methods and indexing in compiled ops, against the same code in NumPy."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
from gradsmith.jit._entries import compute_the_same

REGISTRY = Path(__file__).with_name("statements.yaml")
KERNEL = """
#include <gradsmith/kernel.h>

#include <cmath>

namespace user::cpu::kernels {

void power(const Array& x, int64_t n, const Array& out) {
  const Array input = dense(x, DType::Float64);
  const Staged result(out, DType::Float64);
  for (int64_t i = 0; i < x.numel(); ++i) {
    result.data<double>()[i] = std::pow(input.data<double>()[i], static_cast<double>(n));
  }
  result.finish();
}

}  // namespace user::cpu::kernels
"""


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    source = tmp_path_factory.mktemp("statements") / "power.cpp"
    source.write_text(KERNEL)
    return gs.load_ops(REGISTRY, sources=[source])


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape)


def tensor(array):
    return gs.to_tensor(array, stop_gradient=False)


def check_gradient(function, reference, x):
    """Compares the derivative of the sum along one direction with a central difference."""
    leaf, direction = tensor(x), np.cos(np.arange(x.size)).reshape(x.shape)
    function(leaf).sum().backward()
    difference = (reference(x + 1e-6 * direction) - reference(x - 1e-6 * direction)).sum() / 2e-6
    assert_allclose((leaf.grad.numpy() * direction).sum(), difference, rtol=1e-6)


def test_a_fused_loop_over_stages_with_helpers(ops):
    def slope(s):
        x, y, z = s
        return np.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    def rk4(s, h=0.01):
        k1 = slope(s)
        k2 = slope(s + h / 2 * k1)
        k3 = slope(s + h / 2 * k2)
        return s + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(s + h * k3))

    def step(s):
        return gs.stack(ops.rk4(*s.unbind()))

    state = normal(3, 5)
    assert_allclose(step(tensor(state)).numpy(), rk4(state), rtol=1e-12)
    check_gradient(step, rk4, state)


@pytest.mark.parametrize("bias", [None, normal(4)])
@pytest.mark.parametrize("cap", [None, 0.5])
@pytest.mark.parametrize("is_smooth", [False, True])
def test_each_path_through_a_fused_formula(ops, bias, cap, is_smooth):
    def reference(x):
        x, limit = x if bias is None else x + bias, cap or 100
        y = np.tanh(x / limit) * limit if is_smooth else np.clip(x, -limit, limit)
        return y / (1 + np.exp(-y))

    def activation(x):
        return ops.activation(x, None if bias is None else tensor(bias), cap, is_smooth)

    x = normal(3, 4)
    assert_allclose(activation(tensor(x)).numpy(), reference(x), rtol=1e-12)
    check_gradient(activation, reference, x)


def test_a_loop_whose_length_is_a_shape(ops):
    w = normal(3, 3)

    def reference(x):
        h, states = np.zeros(3), []
        for t, row in enumerate(x):
            h = np.tanh(h @ w.T + max(0.5**t, 0.1) * row)
            states.append(h)
        return np.stack(states[::2])

    x = normal(5, 3)
    assert_allclose(ops.recurrence(tensor(x), tensor(w), 2).numpy(), reference(x), rtol=1e-12)
    check_gradient(lambda x: ops.recurrence(x, tensor(w), -2), reference, x)
    with pytest.raises(ValueError, match=r"`x\.shape` must have 2 items"):
        ops.recurrence(tensor(normal(3)), tensor(w))


@pytest.mark.parametrize("bounds", [(0, 0, 1), (3, 1, 1), (1, 2, 1), (1, 8, 3), (4, -3, -2)])
def test_a_loop_carries_swapped_optional_and_list_variables(ops, bounds):
    a, b, seen, last = 1.0, 2.0, [], 0
    for i in range(*bounds):
        a, b = b, a + i * b
        last += a
        seen.append(b)
    expected = last + sum(seen[::-2]) if seen else a
    assert ops.fibonacci(tensor(1.0), tensor(2.0), *bounds).item() == expected


def test_a_step_of_zero_is_refused(ops):
    with pytest.raises(ValueError, match="cannot be 0"):
        ops.fibonacci(tensor(1.0), tensor(2.0), 0, 3, 0)


def test_an_unrolled_loop_keeps_what_autograd_needs(ops):
    x = np.array([0.5, 2.0, 3.0])
    assert_allclose(ops.newton(tensor(x)).numpy(), np.sqrt(x), rtol=1e-12)
    check_gradient(ops.newton, np.sqrt, x)


def test_only_the_branch_that_is_taken_runs(ops):
    x = gs.to_tensor([8.0])
    assert ops.guarded(x, "log").item() == pytest.approx(3)
    assert ops.guarded(x, "lazy").item() == pytest.approx(3)
    assert ops.guarded(x, "lazy", 0).item() == x.item() == 8
    assert ops.guarded(x, "bump", -1).item() == x.item() == 9
    with pytest.raises(ValueError, match=r"needs a positive number.*base.*-1"):
        ops.guarded(x, "log", -1)
    with pytest.raises(ValueError, match="unknown mode"):
        ops.guarded(x, "other")


def test_indexing_has_numpys_meaning(ops):
    x, ends = normal(3, 5), [None, -7, -2, 0, 3, 7]
    for start, stop, step in itertools.product(ends, ends, [-2, -1, 1, 3]):
        expected = x[..., start:stop:step], x[:, None, 1:], x[-1, ::2], x[::-1]
        for got, want in zip(ops.sliced(tensor(x), start, stop, step), expected, strict=True):
            assert_array_equal(got.numpy(), want, strict=True)


def test_lists_whose_length_is_known_at_run_time(ops):
    x = normal(2, 3, 4)
    total = x.sum(1)
    expected = [2 * total[:, None], 2 * total.reshape(8, 1), 0.25 * total, 0.5 * total]
    for got, want in zip(ops.resized(tensor(x), [1], [0.5, 0.25]), expected, strict=True):
        assert_allclose(got.numpy(), want, strict=True)


@pytest.mark.parametrize("n", [0, 1, 4])
def test_statements_in_the_rule_of_a_kernel(ops, n):
    check_gradient(lambda x: ops.power(x, n), lambda x: x**n, normal(4))


def test_a_helper_may_assert_in_a_rule(ops):
    with pytest.raises(ValueError, match="needs a positive number"):
        ops.power(tensor(normal(4)), -1).sum().backward()


def test_a_helper_is_no_op_but_is_part_of_its_callers_entries(ops):
    assert not hasattr(ops, "slope")
    entry = gs.op_info(ops.guarded)["entry"]
    assert "slope" not in entry
    assert compute_the_same(entry, entry.replace("number > 0", "(number>0)"))
    assert not compute_the_same(entry, entry.replace("number > 0", "number > 1"))
    entry = gs.op_info(ops.rk4)["entry"]
    assert compute_the_same(entry, entry.replace("The Lorenz", "Lorenz's").replace("total", "acc"))
    assert not compute_the_same(entry, entry.replace("28", "27"))


@pytest.mark.parametrize(
    ("stored", "loaded"),
    [
        ("x = x * 2\nx", "y = y * 2\ny"),
        ("v = [x, y]\nv[0] = y\nsum(v)", "v = [x, y]\nsum(v)"),
        ("_ = rand_like(x)\nrand_like(y)", "rand_like(y)"),
        ("for k in range(2):\n  x *= 2f\n  x += y\nx", "for k in range(2):\n  x *= 2f\nx += y\nx"),
    ],
)
def test_statements_that_differ_are_told_apart(stored, loaded):
    def entry(formula):
        lines = formula.replace("\n", "\n    ")
        return f"- op: f\n  args: (Tensor x, Tensor y)\n  elementwise: |\n    {lines}\n"

    assert compute_the_same(entry(stored), entry(stored + "\n"))
    assert not compute_the_same(entry(stored), entry(loaded))
