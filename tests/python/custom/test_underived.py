"""Higher orders through gradients that call an op with `backward: none` are right, or raise."""

import pytest

import gradsmith as gs
from gradsmith.autograd import PyLayer, hessian, jacobian, jvp

# Each op that is named `cube_...` is x ** 3.
REGISTRY = """
- op: slope
  args: (Tensor x, Tensor seed)
  infer: same_as(x)
  kernel: slope
  backward: none
  dtypes: float64

- op: half_derived
  args: (Tensor x, Tensor seed)
  infer: same_as(x)
  kernel: half_derived
  backward: {x: none, seed: 'half_derived(x, grad)'}
  dtypes: float64

- op: fused_slope
  args: (Tensor x)
  elementwise: 3 * x * x
  backward: none

- op: wrapped_slope
  args: (Tensor x)
  composite: slope(x, ones_like(x))

- op: cube_fused
  args: (Tensor x)
  elementwise: x * x * x
  backward: {x: grad * fused_slope(x)}

- op: cube_by_name
  args: (Tensor x)
  elementwise: |
    steepness = fused_slope(x)
    steepness * x / 3
  backward: {x: grad * steepness}

- op: partly_written
  args: (Tensor x, Tensor seed)
  elementwise: seed * fused_slope(x)
  backward: {seed: grad * fused_slope(x)}

- op: cube_indirect
  args: (Tensor x)
  elementwise: x * x * x
  backward: {x: 'partly_written(x, grad)'}
"""
GRADIENTS = {
    "cube_whole": "slope(x, grad)",
    "cube_factor": "grad * fused_slope(x)",
    "cube_nested": "grad * (wrapped_slope(x) + 3 * x * x) / 2",
    "cube_half": "half_derived(x, grad)",
}
KERNEL_ENTRY = """
- op: {0}
  args: (Tensor x)
  infer: same_as(x)
  kernel: {0}
  backward: {{x: '{1}'}}
  dtypes: float64
"""
KERNEL = """
void {0}(const Array& x, {1}const Array& out) {{
  const Array at = dense(x, x.dtype()), by = dense({2}, x.dtype());
  for (int64_t i = 0; i < x.numel(); ++i) {{
    const double value = at.data<double>()[i];
    out.data<double>()[i] = {3} * value * value * by.data<double>()[i];
  }}
}}
"""
REFUSAL = "no second derivative.*'backward' is none for 'x'"


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("underived")
    entries = [KERNEL_ENTRY.format(*each) for each in GRADIENTS.items()]
    kernels = [KERNEL.format(name, "", "x", 1) for name in GRADIENTS] + [
        KERNEL.format(name, "const Array& seed, ", "seed", 3) for name in ("slope", "half_derived")
    ]
    (folder / "ops.yaml").write_text(REGISTRY + "".join(entries))
    (folder / "kernels.cpp").write_text(
        f"#include <gradsmith/kernel.h>\nnamespace user::cpu::kernels {{{''.join(kernels)}}}"
    )
    return gs.load_ops(folder / "ops.yaml", folder / "kernels.cpp", gpu=False)


pytestmark = pytest.mark.cpu_only("its kernels are for the CPU")


@pytest.mark.parametrize("name", GRADIENTS)
def test_a_second_order_through_a_kernel_without_a_gradient_raises(ops, leaf, name):
    cube, x = getattr(ops, name), leaf([1, 2])
    assert jacobian(cube, x).tolist() == [[3, 0], [0, 12]]
    (slope,) = gs.grad(cube(x) + x * x, x, create_graph=True)
    assert slope.tolist() == [5, 16]
    for second_order in (
        lambda: hessian(lambda x: cube(x).sum(), x),
        lambda: jacobian(jacobian(cube, x), x),
        lambda: gs.grad(slope, x, allow_unused=True),
        slope.backward,
    ):
        with pytest.raises(RuntimeError, match=f"{name} at .*{REFUSAL}"):
            second_order()
    assert x.grad is None


def test_a_pass_that_needs_only_the_derivatives_which_exist_runs(ops, leaf):
    x, weight = leaf([1, 2]), leaf(1)
    for cube in (ops.cube_half, ops.cube_factor):
        assert jvp(cube, x)[1].tolist() == [3, 12]
        (slope,) = gs.grad(cube(x) * weight, x, create_graph=True)
        assert gs.grad(slope, weight)[0].item() == 15
    with pytest.raises(RuntimeError, match="none for 'x', 'seed'"):
        jvp(ops.cube_whole, x)


@pytest.mark.parametrize("name", ["cube_fused", "cube_by_name", "cube_indirect"])
def test_a_fused_gradient_is_differentiated_through_the_formula_that_it_calls(ops, leaf, name):
    cube = getattr(ops, name)
    assert hessian(lambda x: cube(x).sum(), leaf([1, 2])).tolist() == [[6, 0], [0, 12]]


def test_outside_a_gradient_such_an_op_gives_a_constant(ops, leaf):
    x = leaf([1, 2])
    assert hessian(lambda x: (ops.fused_slope(x) * x * x).sum(), x).tolist() == [[6, 0], [0, 24]]


@pytest.mark.parametrize("called_in", ["forward", "backward"])
def test_a_py_layer_that_calls_such_an_op_has_no_second_order(ops, leaf, called_in):
    class Cube(PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.kept = ops.fused_slope(x) if called_in == "forward" else x
            return x**3

        @staticmethod
        def backward(ctx, gradient):
            return gradient * (ctx.kept if called_in == "forward" else ops.fused_slope(ctx.kept))

    with pytest.raises(RuntimeError, match="no second derivative"):
        hessian(Cube.apply, leaf(2))


def test_a_hook_that_calls_such_an_op_has_no_second_order(ops, leaf):
    x = leaf(2)
    y = x * 1
    y.register_hook(lambda gradient: gradient * ops.fused_slope(x))
    with pytest.raises(RuntimeError, match=REFUSAL):
        hessian(y * y, x)
