"""The C++ layers include only downwards, and the installed headers are those that users need."""

import posixpath
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PUBLIC = "runtime/include"
# From the lowest layer to the highest. A folder may include itself and the folders before it.
LAYERS = [
    "runtime/base",
    "runtime/tensor",
    "runtime/dispatch",
    "kernels/math",
    "kernels/shapes",
    "kernels/view",
    "kernels/devices",
    "kernels/loops",
    "kernels/copy",
    "kernels/creation",
    "kernels/random",
    "kernels/checks",
    "kernels/index",
    "kernels/reduce",
    "kernels/scan",
    "kernels/sort",
    "kernels/matmul",
    "kernels/conv",
    "kernels/pool",
    "kernels/attention",
    "kernels/norm",
    "runtime/autograd",
    "runtime/composites",
    "runtime/files",
    "runtime/program",
    PUBLIC,
    "runtime/export",
    "python/native",
]
# What the code that `load_ops` generates includes, and the view functions that its generator reads.
USED_BY_GENERATED_CODE = [
    "generated/support.h",
    "runtime/export/interface.h",
    "kernels/view/views.h",
    "python/native/ops/call_op.h",
    "kernels/loops/cpu/rowwise_simd.h",
    "kernels/loops/cpu/nest/kernel_simd.h",
    "kernels/loops/cuda/multi_tensor.cuh",
    "kernels/loops/cuda/summing.cuh",
]
SOURCES = sorted(
    path.relative_to(ROOT).as_posix()
    for folder in ("runtime", "kernels", "python/native")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".h", ".cpp", ".cuh", ".cu")
)


def includes_in(text, source):
    """The hand-written files that a source's text includes, as paths from the root."""
    names = re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', text, re.MULTILINE)
    folders = [posixpath.dirname(source), "", PUBLIC]
    paths = {posixpath.normpath(posixpath.join(each, name)) for name in names for each in folders}
    return sorted(path for path in paths if (ROOT / path).is_file())


def includes_of(source):
    return includes_in((ROOT / source).read_text(), source)


def layer_of(path):
    (index,) = (i for i, folder in enumerate(LAYERS) if path.startswith(folder + "/"))
    return index


def device_of(path):
    if re.search(r"/cuda/|\.cuh?$", path):
        return "CUDA"
    return "CPU" if re.search(r"/(cpu|simd)/|_(cpu|simd)\.", path) else None


def breach(source, header):
    if layer_of(header) > layer_of(source):
        return "a higher layer"
    if source.startswith("runtime/autograd/") and header.startswith("kernels/"):
        return "a kernel, which autograd reaches only through ops"
    if device_of(header) not in (None, device_of(source)):
        return f"a header for the {device_of(header)} only"
    return None


def test_includes_point_downwards():
    found = [
        f"{source} includes {header}, {reason}"
        for source in SOURCES
        for header in includes_of(source)
        if (reason := breach(source, header))
    ]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("runtime/base/log.cpp", "runtime/dispatch/interceptor.h"),
        ("kernels/matmul/einsum.cpp", "runtime/autograd/engine/engine.h"),
        ("runtime/autograd/nodes/node.cpp", "kernels/math/scalar.h"),
        ("kernels/conv/conv.cpp", "kernels/devices/cpu/scratch.h"),
        ("kernels/conv/conv.cu", "kernels/matmul/micro_kernel_simd.h"),
    ],
)
def test_a_breach_is_seen(source, header):
    assert breach(source, header)


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ('#include "runtime/files/writer.h"', "runtime/files/writer.h"),
        ('#  include "../files/writer.h"', "runtime/files/writer.h"),
        ("#include <runtime/files/writer.h>", "runtime/files/writer.h"),
        ("#include <gradsmith/files.h>", f"{PUBLIC}/gradsmith/files.h"),
    ],
)
def test_an_include_is_found_in_any_spelling(line, header):
    assert includes_in(line, "runtime/base/log.cpp") == [header]


def test_only_the_bindings_include_python():
    users = [each for each in SOURCES if "<Python.h>" in (ROOT / each).read_text()]
    assert users and all(each.startswith("python/native/") for each in users)


def test_the_bindings_import_nothing_of_the_package():
    """The package provides what they need: see python/native/base/provided.h."""
    text = "".join((ROOT / each).read_text() for each in SOURCES)
    imported = set(re.findall(r"\bimport\((?!const char\*)([^)]*)\)", text))
    assert imported == {'"gc"', '"numpy"', '"numpy.ma"'}


def test_the_installed_internal_headers_are_those_that_are_needed():
    needed = [each for each in SOURCES if each.startswith(PUBLIC)] + USED_BY_GENERATED_CODE
    for header in needed:
        needed += [each for each in includes_of(header) if each not in needed]
    listed = (ROOT / PUBLIC / "internal_headers.txt").read_text().split()
    assert listed == sorted({each for each in needed if not each.startswith(PUBLIC)})
