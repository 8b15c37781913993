"""What the CUDA back end assumes of NVIDIA's real libraries, as far as that shows without a GPU."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gradsmith as gs
from tools import cuda_notices
from tools.find_toolkit import toolkit_roots

ROOT = Path(__file__).parents[2]
PACKAGE = Path(gs.__file__).parent
HEADER = "kernels/devices/cuda/cudnn/library.h"


@pytest.fixture
def toolkit():
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
    if not (nvcc and gs.is_compiled_with_cuda()):
        pytest.skip("this build has no CUDA back end")
    root = toolkit_roots(Path(nvcc))[0]
    if not (root / "include/cudnn_graph.h").exists():
        pytest.skip("the toolkit has no cuDNN")
    return root


def test_our_declarations_of_cudnn_are_those_of_its_header(toolkit):
    text = (ROOT / HEADER).read_text()
    constants = re.findall(r"\b(CUDNN_\w+) = ", text)
    functions = re.findall(r"\(\*(cudnn\w+)\)", text)
    assert len(constants) > 80 and len(functions) == 10
    source = f"""
        #include <cudnn_graph.h>
        #include <array>
        #include <type_traits>
        #include "{HEADER}"
        namespace ours = gs::cuda::cudnn;
        // Our enums and handles are other types, but must be passed in the same way.
        template <class T> constexpr size_t kind = sizeof(T) * 2 + std::is_pointer_v<T>;
        template <class R, class... P>
        constexpr auto kinds(R (*)(P...)) {{ return std::array{{kind<R>, kind<P>...}}; }}
    """
    source += "".join(f"static_assert(int(ours::{each}) == int(::{each}));\n" for each in constants)
    source += "".join(
        f"static_assert(kinds(ours::Library{{}}.{each}) == kinds(::{each}));\n"
        for each in functions
    )
    command = [
        "c++",
        "-std=c++20",
        "-fsyntax-only",
        f"-I{ROOT}",
        f"-I{toolkit}/include",
        "-xc++",
        "-",
    ]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("has_wheels", [True, False])
def test_the_libraries_are_found_in_nvidias_wheels_or_else_in_the_toolkit(
    toolkit, tmp_path, has_wheels
):
    shutil.copytree(PACKAGE, tmp_path / "gradsmith", ignore=shutil.ignore_patterns("*_cpu_*.so"))
    folders = {"libcublas.so.13": "cu13", "libcublasLt.so.13": "cu13", "libcudnn.so.9": "cudnn"}
    for name, folder in folders.items() if has_wheels else ():
        link = tmp_path / "nvidia" / folder / "lib" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(next(toolkit.glob(f"lib*/{name}")))
    result = subprocess.run(
        [sys.executable, "-c", "import gradsmith; print(gradsmith.device.get_cudnn_version())"],
        env={"PYTHONPATH": str(tmp_path), "LD_DEBUG": "libs", "GRADSMITH_ISA": ""},
        capture_output=True,
        text=True,
    )
    assert 90000 <= int(result.stdout) < 100000
    loaded = {Path(each).name: each for each in re.findall(r"calling init: (\S+)", result.stderr)}
    assert loaded["libgradsmith_cuda.so"].startswith(str(tmp_path))
    assert [loaded[name].startswith(str(tmp_path)) for name in folders] == [has_wheels] * 3


def test_the_package_carries_the_notices_of_what_is_linked_into_it(toolkit):
    text = (PACKAGE / "licenses/CUDA.txt").read_text(encoding="utf-8")
    for words in ("End User License Agreement", "Duane Merrill", "Apache License", "LLVM"):
        assert words in text


@pytest.mark.parametrize("kind", ["script", "link"])
def test_the_toolkit_is_found_through_an_nvcc_that_lies_outside_it(toolkit, tmp_path, kind):
    nvcc = tmp_path / "my programs/bin/nvcc"
    nvcc.parent.mkdir(parents=True)
    if kind == "link":
        nvcc.symlink_to(toolkit / "bin/nvcc")
    else:
        nvcc.write_text(f'#!/bin/sh\nexec "{toolkit}/bin/nvcc" "$@"\n')
        nvcc.chmod(0o755)
    roots = toolkit_roots(nvcc)
    assert set(roots) == {toolkit, nvcc.parents[1]}
    assert all(cuda_notices.notices(roots).values())


def test_a_notice_that_the_toolkit_lacks_is_reported(tmp_path):
    (tmp_path / "EULA.txt").write_text("The licence.")
    command = [sys.executable, cuda_notices.__file__, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "The licence." in result.stdout and "no notice of CUB" in result.stderr
