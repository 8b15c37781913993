"""What nvcc makes of the kernels, which the host emulation cannot show."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from codegen.__main__ import main as generate
from codegen.render import shard_of

pytestmark = pytest.mark.slow

BUILD = Path(__file__).parents[2] / "build"


def kernels_in(source, folder, instead=None):
    """The PTX of each kernel by name, compiled as the build compiles `source`."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    optimized = [each for each in entries if "quick_cuda" not in each["output"]]
    commands = [each["command"] for each in optimized if each["file"].endswith(f"/{source}")]
    if not commands:
        pytest.skip("this build has no CUDA back end")
    words = shlex.split(commands[0])
    flags = [
        each
        for each in words
        if each.startswith(("-I", "-O", "--std", "--expt", "--fmad", "--diag"))
    ]
    nvcc = next(each for each in words if each.endswith("nvcc"))
    output = folder / "kernels.ptx"
    command = [nvcc, *flags, "-arch=sm_90", "-ptx", instead or words[-1], "-o", output]
    subprocess.run(command, cwd=BUILD, check=True)
    return {each.partition("(")[0]: each for each in output.read_text().split(".entry ")[1:]}


def shard_with(op):
    shards = re.search(
        r"^shards = (\d+)", (BUILD.parent / "generated/meson.build").read_text(), re.M
    )
    return f"cuda_{shard_of(op, int(shards[1]))}.cu"


def moves_16_bytes(kernel, direction):
    return re.search(rf"{direction}\.global(\.nc)?\.(v4\.[a-z]32|v2\.[a-z]64)", kernel) is not None


def test_a_generated_kernel_moves_16_bytes_and_fuses_no_multiply_add(tmp_path):
    kernels = kernels_in(shard_with("add"), tmp_path)
    adds = [text for name, text in kernels.items() if re.search("vectorized_kernel.*op_add7", name)]
    assert len(adds) == 7
    assert all(moves_16_bytes(each, "ld") and moves_16_bytes(each, "st") for each in adds)
    # Only with a rounding mode is an add kept from being fused later.
    assert any("add.rn.f32" in each for each in adds)
    # A call of host code can compile to a trap, with no warning.
    assert not any("trap;" in each for each in kernels.values())


def test_a_reduction_of_rows_loads_16_bytes_and_keeps_its_state_in_registers(tmp_path):
    kernels = kernels_in(shard_with("_softmax"), tmp_path)
    rows = [text for name, text in kernels.items() if re.search("rowwise_kernel.*_softmax", name)]
    assert len(rows) >= 8
    assert all(moves_16_bytes(each, "ld") and moves_16_bytes(each, "st") for each in rows)
    assert not any(".local" in each or "trap;" in each for each in rows)


def test_integers_wrap_on_the_device(tmp_path):
    # Each is false for all x unless it wraps, so a compiler that rules overflow out never reads x.
    formulas = [
        "x + 1 < x",
        "x - 1 > x",
        "logical_and(x * 2 < 0, x > 0)",
        "abs(x) < 0",
        "logical_and(-x < 0, x < 0)",
    ]
    registry = tmp_path / "wrapping.yaml"
    entry = "- op: case{}\n  args: (Tensor x)\n  elementwise: {}\n  dtypes: integers -> bool\n"
    registry.write_text("".join(entry.format(*each) for each in enumerate(formulas)))
    base = BUILD.parent / "ops.yaml"
    assert generate([str(registry), "--base", str(base), "--out", str(tmp_path)]) == 0
    probe = """
        extern "C" __global__ void case{0}(const int64_t* x, int64_t* out) {{
          using Functor = user::generated::op_case{0}::Forward;
          const gs::cuda::Cursor<int64_t, Functor> io{{{{*x}}, {{}}, 1}};
          Functor::apply(io);
          *out = io.results[0];
        }}"""
    source = tmp_path / "probes.cu"
    probes = "".join(probe.format(i) for i in range(len(formulas)))
    source.write_text(
        f'#include "kernels/loops/cuda/elementwise.cuh"\n#include "functors_0.h"{probes}'
    )
    kernels = kernels_in("scan.cu", tmp_path, instead=source)
    assert [each for i, each in enumerate(formulas) if "ld.global" not in kernels[f"case{i}"]] == []
