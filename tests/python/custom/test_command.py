"""The `gradsmith` command."""

import json
import re
from pathlib import Path

import pytest
from devices import DEVICE

import gradsmith as gs
from gradsmith._codegen.front.keys import json_schema

REGISTRY = Path(__file__).with_name("ops.yaml")
FAULTY = """
- op: wrong_gradient
  args: (Tensor x)
  elementwise: x * x
  backward: {{x: grad * x}}

- op: wrong_second_order
  args: (Tensor x)
  elementwise: x * x
  backward: {{x: 2 * grad * detach(x)}}

- op: right_by_default
  args: (Tensor x, float a = 1.0)
  elementwise: sin(a * x)
  backward: {{x: grad * cos(a * x)}}

- op: wrong_branch
  args: (Tensor x, str mode = "once")
  elementwise: 2 * x if mode == "twice" else x
  backward: {{x: grad}}

- op: outside_its_domain
  args: (Tensor x, Tensor y)
  elementwise: log(x - y - 100)

- op: wrong_value
  args: (Tensor x)
  elementwise: x * 2
  reference: |
    open({marker!r}, "w").close()
    x * 2.001

- op: straight_through
  args: (Tensor x)
  elementwise: round(x)
  backward: {{x: grad}}
  surrogate: true
"""


def test_check_is_silent_on_a_sound_file_and_needs_no_compiler(command, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert command("check", REGISTRY) == (0, "", "")
    assert command("check", Path(__file__).parents[3] / "ops.yaml") == (0, "", "")


def test_check_prints_every_mistake(command, write):
    entry = "- op: {}\n  args: (Tensor x)\n  elementwise: {}\n"
    path = write("bad.yaml", entry.format("f", "sine(x)") + entry.format("g", "row_sum(x)"))
    status, output, errors = command("check", path)
    assert (status, output) == (1, "")
    first, second = errors.splitlines()
    assert first.startswith(f"{path}:3:16: error: op 'f': unknown op 'sine'")
    assert second.startswith(f"{path}:6:16: error: op 'g': 'row_sum' works on whole rows")


@pytest.mark.parametrize(
    "lines",
    [
        "elementwise: __import__('os').mkdir({0!r})",
        "elementwise: !!python/object/apply:os.mkdir [{0!r}]",
        "elementwise: x\n  samples: {{x: !!python/object/apply:os.mkdir [{0!r}]}}",
        "elementwise: x\n  aliases: ['g(); mkdir({0}); void h']",
        "infer: same_as(x)\n  kernel: 'f); mkdir({0}'\n  backward: none",
    ],
)
def test_code_in_a_registry_is_refused_and_not_run(command, write, tmp_path, lines):
    marker = tmp_path / "marker"
    path = write("code.yaml", f"- op: f\n  args: (Tensor x)\n  {lines.format(str(marker))}\n")
    assert command("check", path)[0] == 1
    with pytest.raises(ValueError, match=r"code\.yaml:\d+:\d+: error"):
        gs.load_ops(path)
    assert not marker.exists()


def test_show_gives_the_gradient_what_is_saved_and_the_code(command):
    status, output, _ = command("show", REGISTRY, "relu")
    assert status == 0
    assert re.search(r"^  x: .*grad.*  # derived$", output, re.MULTILINE)
    assert "for the gradient of x: x\n" in output
    assert "struct Backward" in output and "swiglu" not in output
    assert "struct" not in command("show", REGISTRY, "relu", "--no-code")[1]
    assert "did you mean 'relu'" in command("show", REGISTRY, "rleu")[2]


def test_test_passes_sound_ops(command):
    status, output, _ = command("test", REGISTRY, "--device", DEVICE)
    assert status == 0, output
    for title in ("values", "gradients at two orders", "strided inputs", "in place"):
        assert f"ok     swiglu: {title}\n" in output
    assert output.endswith(" passed, 0 failed\n")


def test_test_finds_each_fault_and_is_alone_in_evaluating_a_reference(command, write, tmp_path):
    marker = tmp_path / "marker"
    path = write("faulty.yaml", FAULTY.format(marker=str(marker)))
    gs.load_ops(path)
    for arguments in (["check"], ["show", "wrong_value"], ["bench", "--only", "wrong_value"]):
        assert command(arguments[0], path, *arguments[1:])[0] == 0
    assert not marker.exists()

    status, output, _ = command("test", path, "--device", DEVICE)
    assert status == 1 and marker.exists()
    assert re.findall("^FAILED (.*)", output, re.MULTILINE) == [
        "wrong_gradient: gradients at two orders",
        "wrong_second_order: gradients at two orders",
        "right_by_default: gradients at two orders",
        "wrong_branch: gradients at two orders",
        "outside_its_domain: gradients at two orders",
        "wrong_value: values",
    ]
    assert output.count("give the entry `surrogate: true`") == 4
    assert output.count("`samples`, each with a `range`") == 1
    assert "ok     straight_through: gradients (a surrogate" in output
    for arguments in (["--help"], ["test", "--help"]):
        assert re.search(r"evaluates\s.*`reference`", command(*arguments)[1], re.DOTALL)


def test_bench_has_both_directions_of_each_fused_op(command):
    status, output, _ = command("bench", REGISTRY, "--size", 64, "--only", "masked_norm", "project")
    assert status == 0
    rows = re.findall(r"^masked_norm +(\D+?) +[\d.]+ ms +[\d.]+ ms +[\d.]+x$", output, re.MULTILINE)
    assert rows == ["forward", "and backward"]
    assert re.search(r"^project +and backward +[\d.]+ ms +[\d.]+ ms", output, re.MULTILINE)


def test_bench_times_a_composite_of_the_librarys_ops_alone(command):
    output = command("bench", REGISTRY, "--size", 64, "--only", "_weighted")[1]
    assert "terms[64], terms[64]" in output
    assert re.findall(r"^_weighted +(\D+?) +[\d.]+ ms$", output, re.MULTILINE) == [
        "forward",
        "and backward",
    ]


def test_bench_takes_a_shape_and_fits_the_other_inputs_to_it(command):
    output = command("bench", REGISTRY, "--only", "project", "--shape", "x=10,7")[1]
    assert "x[10, 7], weight[7, 10]" in output and "and backward" in output
    assert "did you mean 'weight'" in command("bench", REGISTRY, "--shape", "wieght=3")[2]
    assert command("bench", REGISTRY, "--shape", "x=-1")[0] == 2


def test_schema_prints_the_generators_schema(command):
    assert json.loads(command("schema")[1]) == json_schema()


def test_build_keeps_a_folder_that_it_did_not_write(command, write):
    mine = write("mine/notes.txt", "precious")
    status, _, errors = command("build", REGISTRY, "-o", mine.parent)
    assert status == 1 and "holds notes.txt" in errors
    assert [each.name for each in mine.parent.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "arguments", [[], ["check"], ["frobnicate"], ["bench", REGISTRY, "--size", "0"]]
)
def test_bad_usage(command, arguments):
    status, _, errors = command(*arguments)
    assert status == 2 and errors.startswith("usage: gradsmith")
