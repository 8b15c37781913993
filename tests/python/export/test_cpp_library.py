"""`gradsmith build --framework cpp` makes a header and a library."""

import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gradsmith as gs
from gradsmith._command import main

OPS = Path(__file__).with_name("ops.yaml")
MIRROR = """
// A hand-written kernel with a shape rule of its own: the first half of a vector, reversed.
#include <gradsmith/kernel.h>

namespace user::shapes {

Meta first_half(const Tensor& x) { return {{x.numel() / 2}, DType::Float32}; }

}  // namespace user::shapes

namespace user::cpu::kernels {

void mirror(const Array& x, const Array& out) {
  const Array input = dense(x, DType::Float32);
  std::reverse_copy(input.data<float>(), input.data<float>() + out.numel(), out.data<float>());
}

}  // namespace user::cpu::kernels
"""
WITHOUT_GRADSMITH = r"""
#include <cstdio>
#include "my_ops.h"

DLTensor vector_of(double* data, int64_t* size, int64_t* stride = nullptr) {
  return {data, {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, size, stride, 0};
}

int main() {
  int64_t two = 2, three = 3, backwards = -1;
  double gate[] = {1, 0}, out[2], seed[] = {1, 1}, gradient[2];
  const gs_c::Call call = my_ops::dlpack::swiglu(vector_of(gate + 1, &two, &backwards), 2.0);
  call.forward({vector_of(out, &two)});
  call.backward({vector_of(out, &two)}, {vector_of(seed, &two)}, {vector_of(gradient, &two)});
  my_ops::dlpack::swiglu_(vector_of(gate, &two), 2, 3).forward();
  std::printf("[%d, %f, %f, %f, %f]\n", int(call.result_types()[0].shape[0]), out[1], gradient[0],
              gradient[1], gate[0]);
  try {
    call.forward({vector_of(out, &three)});
  } catch (const gs_c::Error& error) {
    std::printf("%d %s\n", error.status == GS_VALUE_ERROR, error.what());
  }
}
"""
FROM_C = r"""
#include <stdio.h>
#include "my_ops.h"

int main(void) {
  float x = 0, one = 1, out;
  const DLTensor tensor = {&x, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}};
  DLTensor seed = tensor, result = tensor;
  seed.data = &one, result.data = &out;
  GsValue values[] = {{GS_TENSOR, .tensor = tensor}, {GS_INT, 6}, {GS_FLOAT, .real = 1}, {GS_NONE},
                      {GS_NONE}, {GS_TENSOR, .tensor = seed}, {GS_TENSOR, .tensor = seed}};
  int64_t steps[] = {GS_REVERSE, 1, 0, 1, 0, GS_FORWARD, 1, 0, 1, 0};
  GsCall call = {values, 7, steps, 10};
  const GsOp* op = my_ops_find("swiglu");
  GsError error;
  printf("%d %d", op->run(op, &call, &result, 1, &error), my_ops_find("gated_product") == NULL);
  printf(" %g\n", out);
  values[0].kind = GS_SHAPE;
  if (op->run(op, &call, &result, 1, &error)) puts(error.text);
  call.value_count = 6;
  if (op->run(op, &call, &result, 1, &error)) puts(error.text);
  steps[4] = 3;
  if (op->run(op, &call, &result, 1, &error)) puts(error.text);
  call.step_length = 4;
  if (op->run(op, &call, &result, 1, &error)) puts(error.text);
}
"""
WITH_GRADSMITH = r"""
#include <iostream>
#include "my_ops.h"

int main() {
  const gs::Tensor x = gs::zeros({1, 2}), w = gs::ones({2, 1});
  gs::set_stop_gradient(x, false);
  gs::backward(gs::sum(my_ops::gated_product(x, w)) + gs::sum(my_ops::swiglu(x, 4)));
  const gs::Tensor input = gs::to_tensor(std::vector<float>{1, 2, 3, 4}, {4});
  std::cout << gs::to_vector<float>(gs::grad_of(x))[0] << ' '
            << gs::to_vector<float>(my_ops::mirror(input))[0] << '\n';
}
"""
# It calls none of the ops itself.
SAVED_MODEL = r"""
#include <iostream>
#include "my_ops.h"

int main() {
  gs::SavedModel model("model");
  std::cout << gs::item(model.run({gs::ones({1, 2})})[0]).real() << '\n';
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpp")
    (folder / "mirror.cpp").write_text(MIRROR)
    options = ["--sources", folder / "mirror.cpp", "--framework", "cpp"]
    assert main(list(map(str, ["build", OPS, "-o", folder / "built" / "my_ops", *options]))) == 0
    shutil.move(folder / "built" / "my_ops", folder / "moved")
    return folder


def output_of(source, folder, compiler, *flags):
    """Compiles a program against the library, and runs it with no other environment."""
    name = "program.c" if compiler == "cc" else "program.cpp"
    (folder / name).write_text(source)
    ours = ["-Imoved", "-Wl,--as-needed", "-Lmoved", "-lmy_ops", "-Wl,-rpath,$ORIGIN/moved"]
    subprocess.run([compiler, "-Wall", "-Werror", name, *flags, *ours], cwd=folder, check=True)
    return subprocess.check_output(["./a.out"], cwd=folder, env={}, text=True)


def gradsmith_flags():
    settings = {**os.environ, "PKG_CONFIG_PATH": str(Path(gs.__path__[0], "lib", "pkgconfig"))}
    command = ["pkg-config", "--cflags", "--libs", "gradsmith"]
    return subprocess.check_output(command, env=settings, text=True).split()


def test_a_program_needs_nothing_but_the_folder(folder):
    numbers, error = output_of(WITHOUT_GRADSMITH, folder, "c++", "-std=c++17").splitlines()
    s = 1 / (1 + math.exp(-1))
    assert json.loads(numbers) == pytest.approx([2, 2 * s, 1, 2 * s * (2 - s), 6 * s], abs=1e-6)
    assert error == "1 swiglu: result 0 has shape [2], but its tensor has [3]"
    libraries = subprocess.check_output(["ldd", "a.out"], cwd=folder, text=True)
    assert "moved/gradsmith_runtime/libgradsmith.so" in libraries


def test_c_gets_a_second_derivative_and_an_error_for_each_bad_call(folder):
    assert output_of(FROM_C, folder, "cc").splitlines() == [
        "0 1 3",
        "swiglu: its gradient reads 'gate', which the caller has not saved",
        "swiglu: the call needs 7 values and 1 outputs, and has 6 and 1",
        "swiglu: a step's positions must be distinct and below 3, got 3",
        "swiglu: a step must name at least one output and one value",
    ]


def test_every_kind_of_op_takes_gradsmiths_tensors(folder):
    assert output_of(WITH_GRADSMITH, folder, "c++", *gradsmith_flags()) == "3 2\n"


def test_a_program_with_another_gradsmith_does_not_start(folder, tmp_path, capfd):
    shutil.copytree(folder / "moved", tmp_path / "moved")
    with (tmp_path / "moved" / "gradsmith_runtime" / "libgradsmith.so").open("ab") as library:
        library.write(b"another build")
    with pytest.raises(subprocess.CalledProcessError, match="status 127"):
        output_of(WITH_GRADSMITH, tmp_path, "c++", *gradsmith_flags())
    assert "were built for another gradsmith" in capfd.readouterr().err


def test_a_saved_model_runs_its_ops(folder, monkeypatch):
    monkeypatch.setenv("GRADSMITH_CACHE_DIR", str(folder / "cache"))
    ops = gs.load_ops(OPS, folder / "mirror.cpp")

    def model(x):
        return ops.gated_product(x, gs.ones([2, 1])).sum()

    gs.jit.save(model, str(folder / "model"), [gs.static.InputSpec([1, 2])])
    found = float(output_of(SAVED_MODEL, folder, "c++", *gradsmith_flags()))
    assert found == pytest.approx(4 / (1 + math.exp(-2)), rel=1e-5)


def test_the_test_and_bench_commands_run_the_c_interface(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADSMITH_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "ops.yaml").write_text("- {op: grow, args: (Tensor x), elementwise: exp(x)}")

    def printed(*words):
        command = [sys.executable, "-m", "gradsmith", *words, "ops.yaml", "--framework", "cpp"]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    assert "ok     grow: in C++: values and gradients at two orders" in printed("test")
    assert "and backward" in printed("bench", "--size", "99")
