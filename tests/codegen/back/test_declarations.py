"""Each generated file declares only what its users call, so that a new op recompiles little."""

import re

import pytest

from codegen.render import render

NEW_KERNEL = b"""
- op: _a_new_kernel
  args: (Tensor x, int k)
  infer: a_new_shape(x, k)
  kernel: a_new_kernel
  backward: none
"""
NEW_SHAPE = "namespace gs::shapes { Meta a_new_shape(const Tensor& x, int64_t k); }"
SOURCES = {
    "runtime": ["runtime/**/*.cpp", "tests/cpp/harness/*.cpp"],
    "composites": ["runtime/composites/*.cpp", "kernels/**/*.cpp", "kernels/copy/*.h"],
    "bindings": ["python/native/**/*.cpp"],
    "python": ["python/gradsmith/**/*.py"],
}


@pytest.fixture(scope="module")
def library_with(compile_text, root):
    text = (root / "ops.yaml").read_bytes()
    return lambda more: render(compile_text(text + more, cpp=NEW_SHAPE, as_library=True), 16)


@pytest.fixture(scope="module")
def before(library_with):
    return library_with(b"")


def changed_cpp(before, after):
    """The kinds of C++ file whose text differs, each once for every such file."""
    names = [name for name in after if name.endswith((".h", ".cpp", ".cu"))]
    return sorted(re.sub(r"_\d+", "", name) for name in names if after[name] != before[name])


def test_a_new_private_kernel_changes_one_shard_and_no_header(library_with, before):
    after = library_with(NEW_KERNEL)
    assert changed_cpp(before, after) == ["cpu.cpp", "cuda.cu", "ops.cpp", "tests.cpp"]
    assert sum("Meta a_new_shape(const Tensor& x, int64_t k);" in t for t in after.values()) == 1


def test_called_from_gives_an_op_a_declaration_and_a_wrapper(library_with, before):
    after = library_with(NEW_KERNEL + b"  called_from: [composites, python]\n")
    assert "Tensor _a_new_kernel(const Tensor& x, int64_t k);" in after["ops_for_composites.h"]
    assert "def _a_new_kernel(" in after["_op_stubs.pyi"]
    # Another op has this signature already, so wrappers.cpp stays as it is.
    expected = ["cpu.cpp", "cuda.cu", "ops.cpp", "ops_for_composites.h", "python.cpp", "tests.cpp"]
    assert changed_cpp(before, after) == expected


def test_the_header_of_all_shards_includes_no_shape_function_or_view(root):
    included = re.findall(r'#include "(kernels/.*)"', (root / "generated/support.h").read_text())
    assert included == ["kernels/math/scalar.h"]


@pytest.mark.parametrize("caller", SOURCES)
def test_an_entry_names_only_callers_that_call_it(library, root, caller):
    paths = [path for pattern in SOURCES[caller] for path in root.glob(pattern)]
    calls = re.findall(r"\b(?:ops::|_C\.)(\w+)", "\n".join(p.read_text("utf-8") for p in paths))
    named = {name for name, op in library.ops.items() if caller in op.entry.called_from}
    assert named
    assert named - {name.removesuffix("_") for name in calls} == set()


def test_a_users_private_op_has_a_wrapper(generate):
    files = generate("- {op: _f, args: (Tensor x), elementwise: sin(x)}")
    assert '.name = "_f"' in files["python_0.cpp"]


def test_a_users_entry_cannot_say_called_from(expect):
    text = "- {op: f, args: (Tensor x), composite: x, called_from: ‸runtime}"
    expect(text, "only the library's entries")


@pytest.mark.parametrize(
    ("callers", "message"),
    [
        ("‸runtme", "did you mean 'runtime'?"),
        ("[runtime, ‸runtime]", "duplicate caller"),
        ("‸python", "Python can call every public op"),
    ],
)
def test_a_wrong_caller_is_refused(expect, callers, message):
    text = f"- op: f\n  args: (Tensor x)\n  composite: x\n  called_from: {callers}"
    expect(text, message, as_library=True)
