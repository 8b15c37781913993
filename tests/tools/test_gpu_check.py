"""The GPU check's own logic. Nothing here needs a GPU."""

import sys
import time

import pytest

from tools.gpu import check, kit
from tools.gpu.bench import Benchmark, Turn
from tools.suites import Suite


@pytest.mark.parametrize(
    ("code", "kind", "seconds", "verdict"),
    [
        ("print('3 passed in 0.1s')", "tests", 300, "ok job: 3 passed, 0 failed"),
        ("print('3 skipped in 0.1s')", "tests", 300, "no test passed"),
        ("print('3 passed in 0.1s'); exit(1)", "tests", 300, "it reported an error"),
        ("print('a figure')", "report", 300, "\na figure"),
        ("import time; time.sleep(300)", "command", 0, "the time ran out"),
    ],
)
def test_a_job_passes_only_if_it_did_its_work(
    monkeypatch, tmp_path, capsys, code, kind, seconds, verdict
):
    monkeypatch.setattr(check, "BUILD", tmp_path)
    job = check.Job(Suite("job", [sys.executable, "-c", code], {}), kind)
    passed = check.run(job, time.monotonic() + seconds)
    printed = capsys.readouterr().out
    assert verdict in printed and passed == printed.startswith("ok")
    assert passed == verdict.startswith(("ok", "\n"))


def test_a_missing_sanitizer_is_a_failure(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(check, "BUILD", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not check.check(["sanitizer"], emulate=False, seconds=300)
    assert capsys.readouterr().out.count("there is no compute-sanitizer") == 6


def test_a_timing_includes_the_wait_for_the_gpu(monkeypatch):
    clock = {"now": 0.0, "queued": 0.0}

    def turn(seconds):
        return Turn(
            lambda: clock.update(queued=clock["queued"] + seconds),
            lambda: clock.update(now=clock["now"] + clock["queued"], queued=0.0),
        )

    monkeypatch.setattr(time, "perf_counter", lambda: clock["now"])
    benchmark = Benchmark.__new__(Benchmark)
    benchmark.rehearses = False
    assert benchmark.medians(turn(1e-3), turn(0.5)) == pytest.approx([1e-3, 0.5])


def test_the_kit_has_what_the_build_takes_from_it_and_is_small(tmp_path):
    assert 0 < kit.gather(tmp_path) < kit.LIMIT
    needed = ["openblas.so", "OpenBLAS.txt", "include/fmt/core.h", "include/spdlog/logger.h"]
    needed += ["include/xsimd/xsimd.hpp", "include/catch2/catch.hpp"]
    needed += ["include/nlohmann/json.hpp", "include/xxhash.h"]
    assert [name for name in needed if not (tmp_path / name).is_file()] == []
