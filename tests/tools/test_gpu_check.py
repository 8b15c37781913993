"""The GPU check's own logic. Nothing here needs a GPU."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tools import find_cublas
from tools.gpu import check, kit
from tools.suites import Suite


def python_job(code, kind="report"):
    return check.Job(Suite("job", [sys.executable, "-c", code], {}), kind)


@pytest.mark.parametrize(
    ("code", "kind", "seconds", "verdict"),
    [
        ("print('3 passed in 0.1s')", "tests", 300, "ok job: 3 passed, 0 failed"),
        ("print('3 skipped in 0.1s')", "tests", 300, "no test passed"),
        ("print('3 passed in 0.1s'); exit(1)", "tests", 300, "it reported an error"),
        ("print('a figure')", "report", 300, "a figure\nok job"),
        ("import time; time.sleep(300)", "command", 0, "the time ran out"),
    ],
)
def test_a_job_passes_only_if_it_did_its_work(
    monkeypatch, tmp_path, capsys, code, kind, seconds, verdict
):
    monkeypatch.setattr(check, "steps", lambda *_: [[python_job(code, kind)]])
    passed = check.check({"tests": seconds}, emulate=False, logs=tmp_path)
    printed = capsys.readouterr().out
    assert verdict in printed and passed == ("ok job" in printed) == ("ok job" in verdict)


def test_a_report_is_shown_while_its_job_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(check, "SECONDS_BETWEEN_READS", 0.01)
    log = tmp_path / "bench.log"
    code = f"print('a row', flush=True)\nwhile 'a row' not in open({str(log)!r}).read(): pass"
    monkeypatch.setattr(check, "steps", lambda *_: [[python_job(code)]])
    assert check.check({"bench": 60}, emulate=False, logs=tmp_path)
    assert log.read_text().count("a row") == 1


def test_a_missing_sanitizer_is_a_failure(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not check.check({"sanitizer": 300}, emulate=False, logs=tmp_path)
    assert capsys.readouterr().out.count("there is no compute-sanitizer") == 9


def test_a_stage_that_runs_out_of_time_leaves_the_next_its_own(monkeypatch, tmp_path):
    codes = {"train": "import time; time.sleep(300)", "bench": "print('a figure')"}
    monkeypatch.setattr(check, "steps", lambda stage, _: [[python_job(codes[stage])]])
    assert not check.check({"train": 0, "bench": 300}, emulate=False, logs=tmp_path)
    assert "the time ran out" in (tmp_path / "train.log").read_text()
    assert (tmp_path / "bench.log").read_text().startswith("a figure\n== ok job")


def test_the_stages_run_in_order_and_log_where_the_caller_says(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(check, "obstacles", lambda *_: [])
    monkeypatch.setattr(check, "steps", lambda stage, _: [[python_job(f"print('in {stage}')")]])
    monkeypatch.chdir(tmp_path)
    assert check.main(["--logs", "my logs/gpu"]) == 0
    stages = list(check.STAGES)
    assert stages[:3] == ["build", "train", "bench"] and max(check.STAGES.values()) <= 570
    printed = capsys.readouterr().out.splitlines()
    assert [line[3:] for line in printed if line.startswith("in ")] == stages
    for stage in stages:
        assert f"in {stage}" in (tmp_path / "my logs/gpu" / f"{stage}.log").read_text()


def test_it_names_all_that_the_machine_lacks_before_it_builds(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(check, "KIT", tmp_path / "kit")
    monkeypatch.setitem(check.MODULES, "bench", ("no_such_module",))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert check.main(["--logs", str(tmp_path / "logs")]) == 2
    errors = capsys.readouterr().err
    assert "kit is missing; run tools/dev gpu-kit" in errors and "no nvcc on the PATH" in errors
    assert "cannot import no_such_module, which is needed for: bench" in errors
    (tmp_path / "kit/include/fmt").mkdir(parents=True)
    assert "kit lacks include/spdlog, " in check.obstacles(["build"], emulate=True)[0]


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("stage", ["tests", "sanitizer"])
def test_the_suites_import_only_what_the_manual_asks_of_the_machine(stage):
    harness = {each.stem: each for each in (kit.ROOT / "tests/python/harness").glob("*.py")}
    words = [
        word for jobs in check.steps(stage, False) for job in jobs for word in job.suite.command
    ]
    paths = [kit.ROOT / word for word in words if word.startswith("tests/")]
    files = [file for path in paths for file in (path.glob("*.py") if path.is_dir() else [path])]
    files += [kit.ROOT / "tests/python/conftest.py", harness["op_checks"], harness["replay_checks"]]
    imported = set()
    for file in files:
        new = set(imported_by(file)) - imported
        imported |= new
        files += [harness[name] for name in new & harness.keys()]
    own = {*harness, "gradsmith", "tools", "codegen", *sys.stdlib_module_names}
    assert "pytest" in imported and imported - own <= set(check.MODULES[stage])
    page = (kit.ROOT / "docs/gpu-testing.md").read_text(encoding="utf-8")
    asked = page.partition("## Checking on a GPU")[2].lower()
    assert [module for module in check.MODULES[stage] if module not in asked] == []


@pytest.mark.parametrize(
    ("present", "chosen"),
    [
        (["cuda/lib64", "site/nvidia/cu13/lib"], "cuda/lib64"),
        (["site/nvidia/cu13/lib"], "site/nvidia/cu13/lib"),
        ([], None),
    ],
)
def test_cublas_is_found_in_the_toolkit_or_else_in_a_wheel(tmp_path, present, chosen):
    for folder in map(tmp_path.joinpath, present):
        for file in (folder / "libcublas.so.13", folder.parent / "include/cublas_v2.h"):
            file.parent.mkdir(parents=True)
            file.touch()
    command = [sys.executable, "-S", find_cublas.__file__, tmp_path / "cuda"]
    search = subprocess.run(
        command,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site"), "CUDA_HOME": ""},
        capture_output=True,
        text=True,
    )
    if chosen is None:
        assert search.returncode == 1 and "pip install nvidia-cublas" in search.stderr
    else:
        expected = [(tmp_path / chosen).parent / "include", tmp_path / chosen / "libcublas.so.13"]
        expected.append(tmp_path / chosen / "libcublasLt.so.13")
        assert list(map(Path, search.stdout.splitlines())) == expected


def test_the_kit_has_what_the_build_takes_from_it_and_is_small(tmp_path):
    assert 0 < kit.gather(tmp_path) < kit.LIMIT
    needed = ["openblas.so", "OpenBLAS.txt", "include/fmt/core.h", "include/spdlog/logger.h"]
    needed += ["include/xsimd/xsimd.hpp", "include/catch2/catch.hpp"]
    needed += ["include/nlohmann/json.hpp", "include/xxhash.h"]
    assert [name for name in needed if not (tmp_path / name).is_file()] == []
    assert kit.missing_from(tmp_path) == []
