"""An entry that disagrees with hand-written C++ is refused before a compiler sees it."""

import textwrap
from dataclasses import replace

import pytest

from codegen.diagnostics import Mistake
from codegen.front.handwritten import check_kernel
from codegen.front.natives import scan_natives
from codegen.ir.model import Devices

KERNELS = """
    namespace user::cpu::kernels {
    namespace {
    void hidden(const Array& x, int64_t axis, const Array& out) {}
    }  // namespace

    using Axes = std::optional<Ints>;

    // void commented(const Array& x, int64_t axis, const Array& out) {}
    void scan(const gs::Array& x, int64_t /*axis*/,
              const gs::Array& out) {}
    void fold(const Array& x, const Axes& axis, const Array& out) {}
    }  // namespace user::cpu::kernels
"""


def entry(infer="same_as(x)", kernel="scan", rest="backward: {x: grad}", name="f"):
    return f"""
        - op: {name}
          args: (Tensor x, int axis)
          infer: {infer}
          kernel: {kernel}
          {rest}
    """


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kernel": "‸scna"}, "unknown kernel 'scna'; did you mean 'scan'?"),
        ({"kernel": "‸hidden"}, "unknown kernel 'hidden'"),
        ({"kernel": "‸commented"}, "unknown kernel 'commented'"),
        ({"kernel": "‸fold"}, "the kernel takes (Tensor, int[]?, Tensor), but"),
        ({"infer": "‸sameas(x)"}, "did you mean 'same_as'?"),
        ({"infer": "‸same_as(x, axis)"}, "same_as() takes (Tensor)"),
        ({"infer": "same_as(‸axis)"}, "argument 1 of same_as() must be Tensor, not int"),
        ({"infer": "‸unstacked(x, axis)"}, "describes Tensor[], but the op gives Tensor"),
        ({"infer": "‸x"}, "expected one call of a shape function"),
        ({"name": "‸f", "rest": ""}, "needs a formula for 'x', or 'none'"),
        ({"rest": """backward: {x: '‸assert axis > 0, "no"; grad'}"""}, "cannot assert"),
    ],
)
def test_a_kernel_entry_is_held_to_its_functions(expect, changes, message):
    expect(entry(**changes), message, cpp=KERNELS)


def test_a_cuda_kernel_is_held_to_the_entry_too(compile_text, tmp_path):
    def natives(*namespaces):
        for name in namespaces:
            text = textwrap.dedent(KERNELS).replace("user::cpu", f"user::{name}")
            (tmp_path / name).write_text(text)
        return scan_natives([tmp_path / name for name in namespaces], "user")

    own = compile_text(entry(), cpp=KERNELS).registry.ops["f"].entry
    assert check_kernel(own, natives("cpu")) is Devices.CPU
    assert check_kernel(own, natives("cpu", "cuda")) is Devices.BOTH
    assert check_kernel(own, natives("portable")) is Devices.PORTABLE
    lacking = replace(natives("cpu", "cuda"), cuda_kernels={"other": []})
    assert check_kernel(own, lacking) is Devices.CPU
    with pytest.raises(Mistake, match="unknown CUDA kernel 'scan'"):
        check_kernel(replace(own, registry="gs"), lacking)
    with pytest.raises(Mistake, match="the CUDA kernel takes"):
        check_kernel(own, replace(lacking, cuda_kernels={"scan": lacking.kernels["fold"]}))


def test_a_kernel_of_another_registry_is_not_available(expect):
    cpp = KERNELS.replace("user::", "gs::")
    expect(entry(kernel="‸scan"), "user has no kernels", cpp=cpp)


@pytest.mark.parametrize(
    ("view", "message"),
    [
        ("‸filp(x, 0)", "did you mean 'flip'?"),
        ("‸flip(x)", "flip() takes (Tensor, int[])"),
        ("flip(x, ‸0.5)", "must be int[], not float"),
        ("‸reshape(x, shape(x))", "takes the tensor first, and only there"),
    ],
)
def test_a_view_entry_is_held_to_its_function(expect, view, message):
    expect(f"- op: f\n  args: (Tensor x)\n  view: {view}", message)


@pytest.mark.parametrize(
    ("infer", "call"),
    [
        ('with_dtype(x, "int8")', "shapes::with_dtype(x, DType::Int8)"),
        ("matrix_product(x, x, None, False, True)", "(x, x, Tensor(), false, true)"),
        ("along(x, None)", "shapes::along(x, std::nullopt)"),
    ],
)
def test_arguments_reach_a_shape_function_in_its_own_types(generate, infer, call):
    assert call in generate(entry(infer), cpp=KERNELS)["ops_0.cpp"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("op: erfc\n", "op: erfx\n", "op 'erfx': unknown primitive 'erfx'; did you mean 'erf'?"),
        ("op: erfc\n  args: (Tensor x", "op: erfc\n  args: (Tensor x, Tensor y", "takes 1 arg"),
        ("op: erfc\n  args: (Tensor x", "op: erfc\n  args: (Tensor x, int n", "Tensors only"),
        ("{condition: bool, default: all}", "all", "of which the first is bool"),
    ],
)
def test_a_builtin_is_held_to_its_primitive(errors, root, old, new, message):
    text = (root / "ops.yaml").read_text(encoding="utf-8").replace(old, new)
    assert message in "\n".join(errors(text.encode(), as_library=True))


def test_a_registry_without_the_library_is_told_to_name_it(errors):
    (error,) = errors("- {op: f, args: (Tensor x), elementwise: x + x}", as_library=True)
    assert error.startswith("1:1: error: fused ops need the library's add, detach")
    assert "--base" in error
