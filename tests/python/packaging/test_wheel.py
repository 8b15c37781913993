"""A wheel built from a git URL, with one more entry in the registry, works on its own."""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
ENTRY = """
- op: cubed_plus
  args: (Tensor x, Tensor y)
  elementwise: x * x * x + y
"""
OPENBLAS_AVX_CORES = {
    *("sandybridge", "haswell", "skylakex", "cooperlake", "sapphirerapids"),
    *("bulldozer", "piledriver", "steamroller", "excavator", "zen"),
}


def run(*command, cwd, **environment):
    result = subprocess.run(
        command, cwd=cwd, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source, wheels = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("wheels")
    names = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).exists(), names.splitlines()):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, source / name)
    with (source / "ops.yaml").open("a") as registry:
        registry.write(ENTRY)
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Add an op", cwd=source)
    # As in pip's own isolation, but with no index: a bare Python finds the tools by PYTHONPATH.
    run(sys.executable, "-m", "venv", "--without-pip", "bare", cwd=wheels)
    tools = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": sysconfig.get_path("purelib"),
    }
    options = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir"]
    # With the flags of the checkout's own build, ccache has most of the objects already.
    if "-Dwerror=true" in os.environ.get("GRADSMITH_MESON_ARGS", ""):
        options.append("-Csetup-args=-Dwerror=true")
    url = f"git+{source.as_uri()}"
    run(wheels / "bare/bin/python", "-m", "pip", "wheel", *options, url, cwd=wheels, **tools)
    shutil.rmtree(source)
    (built,) = wheels.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    options = ["--no-deps", "--no-index", "--target", folder]
    run(sys.executable, "-m", "pip", "install", *options, wheel, cwd=folder)
    return folder


def run_python(site, code, *emulator, **environment):
    prelude = f"import gradsmith as gs\nassert gs.__file__.startswith({str(site)!r})\n"
    environment["PYTHONPATH"] = str(site)
    return run(*emulator, sys.executable, "-c", prelude + code, cwd=site.parent, **environment)


def test_it_trains_a_model(site):
    code = """
gs.seed(0)
x = gs.randn([256, 2])
labels = (x[:, 0] * x[:, 1] > 0).astype("int64")
model = gs.nn.Sequential(gs.nn.Linear(2, 32), gs.nn.ReLU(), gs.nn.Linear(32, 2))
optimizer = gs.optimizer.Adam(0.02, parameters=model.parameters())
for _ in range(200):
    gs.nn.functional.cross_entropy(model(x), labels).backward()
    optimizer.step()
    optimizer.clear_grad()
print((model(x).argmax(1) == labels).mean().item())
"""
    assert float(run_python(site, code)) > 0.95


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="it needs qemu-user"
)
@pytest.mark.skipif(
    os.environ.get("OPENBLAS_CORETYPE", "").lower() in OPENBLAS_AVX_CORES,
    reason="OPENBLAS_CORETYPE pins a kernel that needs AVX, so NumPy alone fails on that CPU too",
)
def test_it_trains_and_saves_on_a_cpu_without_avx(site):
    code = """
nn = gs.nn
gs.seed(0)
layers = nn.Conv2D(1, 8, 3), nn.GELU(), nn.MaxPool2D(2), nn.Flatten(), nn.Linear(200, 2)
model = nn.Sequential(*layers)
x, labels = gs.randn([4, 1, 12, 12]), gs.arange(4) % 2
optimizer = gs.optimizer.Adam(0.02, parameters=model.parameters())
for _ in range(10):
    nn.functional.cross_entropy(model(x), labels).backward()
    optimizer.step()
    optimizer.clear_grad()
gs.save(model(x).astype("float16"), "logits")
print(gs.get_available_cpu_isas(), gs.load("logits").argmax(1).tolist())
"""
    assert run_python(site, code, "qemu-x86_64", "-cpu", "Nehalem") == "['baseline'] [0, 1, 0, 1]\n"


def test_three_lines_give_a_top_level_op_with_every_derivative(site):
    code = """
x = gs.to_tensor(2.0, stop_gradient=False)
y = gs.cubed_plus(x, 1)
print(y.item())
for _ in range(3):
    (y,) = gs.grad(y, x, create_graph=True)
    print(y.item())
"""
    assert run_python(site, code).split() == ["9.0", "12.0", "12.0", "6.0"]


def test_it_builds_a_users_op_and_has_the_command(site, tmp_path):
    registry, cache = tmp_path / "mine.yaml", tmp_path / "cache"
    registry.write_text("- op: f\n  args: (Tensor x)\n  rowwise: cubed_plus(x, row_sum(x))\n")
    code = f"print(gs.load_ops({str(registry)!r}).f(gs.to_tensor([1.0, 2.0])).tolist())"
    assert run_python(site, code, GRADSMITH_CACHE_DIR=str(cache)) == "[4.0, 11.0]\n"
    environment = {"PYTHONPATH": str(site), "GRADSMITH_CACHE_DIR": str(cache)}
    output = run(site / "bin/gradsmith", "test", registry, cwd=tmp_path, **environment)
    assert "ok     f: gradients at two orders\n" in output


def compile_and_run(site, source, folder):
    found = str(site / "gradsmith/lib/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "gradsmith", cwd=folder, PKG_CONFIG_PATH=found)
    run("c++", source, *flags.split(), "-o", "program", cwd=folder)
    return run(folder / "program", cwd=folder)


def test_three_lines_give_a_cpp_function(site, tmp_path):
    (tmp_path / "main.cpp").write_text(
        "#include <gradsmith/gradsmith.h>\n#include <iostream>\n"
        "int main() { std::cout << gs::item(gs::cubed_plus(gs::full({}, 2), 1)).real(); }\n"
    )
    assert compile_and_run(site, "main.cpp", tmp_path) == "9"


def test_the_examples_of_the_cpp_page_run(site, tmp_path):
    page = (ROOT / "docs/cpp.md").read_text(encoding="utf-8")
    training, inference, counter = re.findall(r"^```cpp\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    save = f"""
class Classifier(gs.nn.Linear):
    @gs.jit.to_static(input_spec=[gs.ones([1, 2])])
    def infer(self, x):
        return x.argmax(axis=1)

gs.jit.save(Classifier(2, 3), {str(tmp_path / "models/classifier")!r}, [gs.ones([1, 2])])
"""
    run_python(site, save)
    (tmp_path / "main.cpp").write_text(f"""
#include <gradsmith/gradsmith.h>
#include <iostream>
#include <map>
{counter}
int main() {{
  {training}
  const gs::Tensor images = gs::to_tensor(std::vector<float>{{3, 4}}, {{1, 2}});
  {inference}
  Counter counter;
  const gs::InterceptorScope scope(counter);
  gs::relu(gs::relu(images));
  std::cout << results[0].numel() << ' ' << gs::item(labels).real() << ' ' << counter.calls["relu"];
}}
""")
    output = compile_and_run(site, "main.cpp", tmp_path)
    assert re.fullmatch(r"Tensor\(shape=\[1\], dtype=float32, .*,\s+\[2\]\)\n3 1 2", output)


def test_the_cpp_example_trains_without_python(site, tmp_path):
    output = compile_and_run(site, ROOT / "examples/cpp/fit_line.cpp", tmp_path)
    assert output == "weight 3.000, bias -1.000\n"


def test_the_cpp_example_trains_a_convolutional_network(site, tmp_path):
    output = compile_and_run(site, ROOT / "examples/cpp/train_cnn.cpp", tmp_path)
    before, after = map(float, re.findall(r"test accuracy \w+: ([\d.]+)%", output))
    assert before < 50 and after > 90


def test_its_binaries_need_only_each_other_and_the_compiler_runtime(site):
    allowed = ("libgradsmith.", "libstdc++.", "libgcc_s.", "libc.", "libm.", "libpthread.", "ld-")
    binaries = list(site.rglob("*.so"))
    assert len(binaries) >= 4
    for binary in binaries:
        for line in run("readelf", "--dynamic", binary, cwd=site).splitlines():
            value = line.partition("[")[2].rstrip("]")
            if "(NEEDED)" in line:
                assert value.startswith(allowed), (binary.name, value)
            if "(RUNPATH)" in line or "(RPATH)" in line:
                assert all(part.startswith("$ORIGIN") for part in value.split(":")), binary.name


def test_it_carries_the_generator_the_stubs_and_the_reference(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert "gradsmith/_codegen/templates/ops.cpp.j2" in names
        assert b"def cubed_plus(" in archive.read("gradsmith/_op_stubs.pyi")
        assert b"gs.cubed_plus(x, y)" in archive.read("gradsmith/share/ops.md")
    assert not [name for name in names if "__pycache__" in name]
