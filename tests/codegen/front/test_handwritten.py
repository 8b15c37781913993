"""What the generator checks of hand-written C++. The linker checks a kernel's signature."""

import pytest

from codegen.ir.model import Devices
from codegen.render import render

KERNELS = """
    namespace user::cpu::kernels {
    namespace {
    void hidden(const Array& x, int64_t axis, const Array& out) {}
    }  // namespace

    // void commented(const Array& x, int64_t axis, const Array& out) {}
    void scan(const gs::Array& x, int64_t /*axis*/,
              const gs::Array& out) {}
    Array returning(const Array& x, int64_t axis, const Array& out) {}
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
        ({"kernel": "‸returning"}, "a kernel returns void"),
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


@pytest.mark.parametrize(
    ("kernel", "namespaces", "key", "devices"),
    [
        ("scan", ["user::cpu"], "", Devices.CPU),
        ("scan", ["user::cpu", "user::cuda"], "", Devices.BOTH),
        ("scan", ["user::portable"], "", Devices.PORTABLE),
        ("scan", ["user::cpu", "gs::cuda"], "", Devices.CPU),
        ("hidden", ["user::cpu", "user::cuda"], "", Devices.CPU),
        ("commented", ["user::cpu", "user::cuda"], "", Devices.CPU),
        ("scan", ["user::cpu", "user::cuda"], "devices: [cpu]", Devices.CPU),
        ("scan", [], "devices: [GPU, cpu]", Devices.BOTH),
        ("scan", [], "devices: cuda", Devices.CUDA),
        ("scan", [], "devices: portable", Devices.PORTABLE),
        ("scan", [], "devices: [cpu, portable]", Devices.PORTABLE_AND_CPU),
        ("scan", ["user::portable", "user::cuda"], "", Devices.PORTABLE_AND_CUDA),
        ("scan", ["user::portable", "user::cuda"], "devices: portable", Devices.PORTABLE),
    ],
)
def test_the_key_or_else_the_sources_give_the_devices(
    compile_text, kernel, namespaces, key, devices
):
    cpp = "".join(KERNELS.replace("user::cpu", each) for each in namespaces)
    text = entry(kernel=kernel) + f"      {key}"
    assert compile_text(text, cpp=cpp).registry.ops["f"].devices is devices


@pytest.mark.parametrize(
    ("devices", "message"),
    [
        ("[‸cpus]", "unknown device 'cpus'; did you mean 'cpu'?"),
        ("[cuda, ‸gpu]", "duplicate device 'cuda'"),
        ("‸[]", "'devices' is [cpu], [cuda]"),
        ("‸[cpu, cuda, portable]", "'devices' is [cpu], [cuda]"),
    ],
)
def test_wrong_devices_are_refused(expect, devices, message):
    expect(entry() + f"      devices: {devices}", message)


def test_only_a_kernel_has_devices(expect):
    expect("- {op: f, args: (Tensor x), elementwise: x, devices: ‸cpu}", "goes with 'kernel'")


def test_a_device_declares_only_the_kernels_that_it_has(generate):
    files = generate(entry() + "      devices: [cpu]")
    assert "void scan(const Array& x, int64_t axis, const Array& out);" in files["cpu_0.cpp"]
    assert "scan" not in files["cuda_0.cu"]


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


def test_a_devices_own_kernel_takes_the_portable_ones_place_in_its_table(compile_text):
    files = render(compile_text(entry() + "      devices: [portable, cuda]", cpp=KERNELS), shards=1)
    assert "= portable::kernels::scan;" in files["cpu_0.cpp"]
    assert "= cuda::kernels::scan;" in files["cuda_0.cu"]


@pytest.mark.parametrize(
    ("key", "message"),
    [("rounds_midway", "goes with 'kernel'"), ("multi_tensor", "'update' implies it")],
)
def test_a_users_formula_takes_no_key_of_kernels_or_of_the_library(expect, key, message):
    expect(f"- {{op: f, args: (Tensor x), elementwise: x, {key}: ‸true}}", message)
