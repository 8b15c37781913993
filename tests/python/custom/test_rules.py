"""Rules for several inputs, composites with a `backward`, and the linking of kernels."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
from gradsmith.autograd import PyLayer, hessian

pytestmark = pytest.mark.cpu_only("its kernels are for the CPU")

REGISTRY = Path(__file__).with_name("rules.yaml")
KERNELS = """
#include <gradsmith/kernel.h>
// The linker finds a kernel however it is spelt.
#define KERNEL(name) void name(const Array& x, const Array& w, const Array& bias, const Array& out)
namespace user::shapes {
Meta counter() { return {{}, DType::Int64}; }
}
namespace user::cpu::kernels {
void tick(const Array& out) {
  static int64_t calls = 0;
  *out.data<int64_t>() = ++calls;
}
KERNEL(product) {
  const Array a = dense(x, x.dtype()), b = dense(w, x.dtype());
  const Array c = bias.defined() ? dense(bias, x.dtype()) : Array();
  for (int64_t i = 0; i < x.numel(); ++i) {
    const double shift = c.defined() ? c.data<double>()[i] : 0;
    out.data<double>()[i] = a.data<double>()[i] * b.data<double>()[i] + shift;
  }
}
}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "kernels.cpp"
    path.write_text(KERNELS)
    return path


@pytest.fixture(scope="module")
def ops(source):
    return gs.load_ops(REGISTRY, source, gpu=False)


def gradients(y, *inputs):
    return [each.tolist() for each in gs.grad(y, inputs)]


def test_the_generated_tests_pass_at_two_orders(ops, source, command, monkeypatch):
    monkeypatch.setattr("gradsmith._extension.installation.can_use_gpu", lambda: False)
    names = [
        "product",
        "fused_wave",
        "growth",
        "linear_loss",
        "chunked_loss",
        "powers",
        "scaled_all",
        "twins",
    ]
    status, output, _ = command("test", REGISTRY, "--sources", source, "--only", *names)
    assert status == 0, output
    for name in names:
        assert f"ok     {name}: gradients at two orders" in output


def test_a_rule_for_several_inputs_runs_once(ops, leaf):
    x, w, bias = leaf([1, 2]), leaf([3, 4]), leaf([0, 0])
    y = ops.product(x, w, bias)
    before = ops.tick().item()
    assert gradients(y, x, w, bias) == [[3, 4], [1, 2], [1, 1]]
    assert ops.tick().item() == before + 2


def test_a_rule_for_several_inputs_runs_if_any_one_is_wanted(ops, leaf):
    constant, variable = gs.to_tensor([3.0, 4.0], "float64"), leaf([1, 2])
    assert gradients(ops.product(constant, variable), variable) == [[3, 4]]
    assert gradients(ops.product(variable, constant), variable) == [[3, 4]]
    assert gradients(ops.product(constant, constant, variable), variable) == [[1, 1]]


def test_none_for_an_input_that_needs_a_gradient_is_an_error(ops, leaf):
    x, bias = leaf([1]), leaf([2])
    assert gradients(ops.forgetful(x, bias), x) == [[1]]
    with pytest.raises(RuntimeError, match=r"forgetful.*gave None for 'bias'"):
        gradients(ops.forgetful(x, bias), bias)


def test_a_composite_saves_only_what_the_wanted_gradients_read(ops, leaf):
    x, rate = leaf([0]), gs.to_tensor([2.0], "float64")
    h = x * 1
    softened, grown = ops.softened(h), ops.growth(h, rate)
    h.add_(1)  # The body of the first reads it, and so does the gradient of `rate`.
    assert_allclose(gs.grad(softened + grown, x, retain_graph=True)[0].numpy(), 2.5)
    rate.add_(1)
    with pytest.raises(RuntimeError, match=r"growth at .* saved its input"):
        grown.backward()


def test_a_result_never_shares_memory_with_an_input_or_another_result(ops, leaf):
    x = leaf([[1, 2]])
    h = x * 1
    y = ops.reversed_gradient(h).multiply_(3)
    assert (h.tolist(), y.tolist(), gradients(y, x)) == ([[1, 2]], [3, 6], [[[-3, -3]]])
    with gs.no_grad():
        ops.reversed_gradient(x).zero_()
    a, b = ops.twins(x)
    a.multiply_(5)
    assert (b.tolist(), gradients(a + b, x)) == ([[2, 4]], [[[12, 12]]])


def test_an_absent_result_leaves_the_later_ones_their_gradients(ops, leaf):
    x = leaf([3])
    second, first = ops.powers(x, cubed=False)
    assert gradients(second + 10 * first, x) == [[16]]
    assert hessian(lambda x: ops.powers(x)[1].sum(), x).tolist() == [[18]]


def test_a_gradient_that_no_rule_reads_is_an_error(ops, leaf):
    x = leaf([0])
    value, _, size = ops.sine(x)
    assert gradients(value + size, x) == [[1]]
    with pytest.raises(RuntimeError, match=r"sine.*result 'slope', but no rule reads 'grad_slope'"):
        hessian(lambda x: ops.sine(x)[0].sum(), x)


def test_an_in_place_variant_uses_the_rule(ops, leaf):
    x, rate = leaf([1, 2]), leaf(0)
    h = x * 1
    ops.growth_(h[1:], rate)
    assert (h.tolist(), gradients(h, x, rate)) == ([1, 1], [[1, 0], 2])


def test_a_body_may_write_only_to_an_input_that_needs_no_gradient(ops, leaf):
    x, total = leaf([1]), gs.zeros([1], "float64")
    assert gradients(ops.overwrites(x, total), x) == [[2]]
    assert (total.tolist(), total.stop_gradient) == ([1], True)
    with pytest.raises(RuntimeError, match="overwrites: its body wrote to 'total'"):
        ops.overwrites(x, x * 1)


def test_a_rule_runs_under_the_auto_cast_of_its_body(ops, leaf):
    # bfloat16 rounds 1 + 2 ** -10 to 1.
    x, w = leaf([[1 + 2**-10]], "float32"), gs.ones([1, 1])
    for op in (ops.projected, ops.projected_low):
        with gs.amp.auto_cast(dtype="bfloat16"):
            low = op(x, w)
        exact = op(x, w)
        with gs.amp.auto_cast(dtype="bfloat16"):
            assert gradients(exact, x) == [[[2 + 2**-9]]]
        assert (low.item(), gradients(low, x)) == (1, [[[2]]])


def test_auto_cast_does_not_reach_the_sum_of_the_gradients(ops, leaf):
    x = leaf([1], "float32")
    with gs.amp.auto_cast(level="O2", dtype="bfloat16", use_promote=False):
        a, b = ops.rounded(x), ops.rounded(x)
    seeds = [gs.ones_like(a), gs.full_like(b, 2**-10)]
    assert gs.grad([a, b], x, seeds)[0].item() == 1 + 2**-10


def test_a_rule_draws_the_numbers_of_its_body_and_then_new_ones(ops, leaf):
    x = leaf(np.ones(8))
    gs.seed(0)
    ops.thinned(x)
    following = gs.rand([4]).tolist()
    gs.seed(0)
    y = ops.thinned(x)
    assert gradients(y, x) == [y.tolist()]
    assert gs.rand([4]).tolist() == following
    assert gradients(ops.noisy(x), x) != gradients(ops.noisy(x), x)


def test_recompute_restores_what_the_node_saved(ops, leaf):
    def function(x):
        return ops.growth(ops.thinned(x.sin()), x).cos()

    x, found = leaf([0.5, 1, 2]), []
    for run in (function, lambda x: gs.autograd.recompute(function, x)):
        gs.seed(1)
        found.append(gradients(run(x), x))
    assert_array_equal(*found)


def test_a_saved_program_keeps_the_op_and_its_rule(ops, leaf, tmp_path):
    gs.jit.save(lambda x: ops.rounded(x) * 2, tmp_path / "model", [gs.static.InputSpec([None])])
    x = leaf([0.25, 1.75], "float32")
    y = gs.jit.load(tmp_path / "model")(x)
    assert (y.tolist(), gradients(y, x)) == ([0, 4], [[2, 2]])


def test_backward_none_gives_a_constant_that_no_second_derivative_passes_for_one(ops, leaf):
    x = leaf([1, 2])
    assert ops.steepness(x).stop_gradient and not gs.op_info(ops.steepness)["differentiable"]
    assert gradients(ops.cube(x), x) == [[3, 12]]
    with pytest.raises(RuntimeError, match=r"cube at .*no second derivative.*calls steepness"):
        hessian(lambda x: ops.cube(x).sum(), x)


def test_a_py_layer_judges_a_composite_by_its_rule_and_not_by_its_body(ops, leaf):
    class Scale(PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(factor := ops.rounded(x))
            return x * factor

        @staticmethod
        def backward(ctx, gradient):
            return gradient * ctx.saved_tensor()[0]

    with pytest.raises(RuntimeError, match="no second derivative"):
        hessian(Scale.apply, leaf(2))


def test_a_device_without_the_kernel_is_named(ops):
    with pytest.raises(RuntimeError, match=r"only_on_cuda: has no CPU kernel.*'devices'.*cuda"):
        ops.only_on_cuda(gs.ones([1]))


def test_show_prints_a_shared_rule_once_and_the_prototype(command, source):
    output = command("show", REGISTRY, "product", "--no-code", "--sources", source)[1]
    assert "Gradient:\n  x, w, bias: product_grads(" in output
    assert (
        "void product(const Array& x, const Array& w, const Array& bias, const Array& out)"
        in output
    )
    output = command("show", REGISTRY, "growth", "--no-code", "--sources", source)[1]
    assert "for the gradient of x: rate, the result out\n" in output


def test_each_kernel_that_does_not_link_is_shown_with_its_prototype(write):
    entry = "- {{op: {0}_op, args: '(Tensor x, int axis)', infer: same_as(x), kernel: {0},"
    entry += " backward: none}}\n"
    hints = {
        "scna": "did you mean 'scan'?",
        "narrow": "the sources have `void narrow(const Array& x, int axis, const Array& out)`",
        "by_value": "the sources have `void by_value(Array x, ",
        "hidden": "neither static nor inline",
        "foreign": "neither static nor inline",
    }
    path = write("f.yaml", "".join(map(entry.format, [*hints, "scan"])))
    source = write(
        "f.cpp",
        """
        #include <gradsmith/kernel.h>
        namespace user::cpu::kernels {
        void scan(const Array& x, int64_t axis, const Array& out) {}
        void narrow(const Array& x, int axis, const Array& out) {}
        void by_value(Array x, int64_t axis, const Array& out) {}
        static void hidden(const Array& x, int64_t axis, const Array& out) {}
        }
        namespace gs::cpu::kernels {
        void foreign(const Array& x, int64_t axis, const Array& out) {}
        }
        """,
    )
    with pytest.raises(ValueError) as caught:
        gs.load_ops(path, source, gpu=False)
    errors = str(caught.value).split(f"{path}:")[1:]
    for line, (error, (name, hint)) in enumerate(zip(errors, hints.items(), strict=True), 1):
        assert error.startswith(f"{line}:") and hint in error
        assert f"void {name}(const Array& x, int64_t axis, const Array& out);" in error
        assert "namespace user::cpu::kernels {" in error
