"""A short, seeded run of each fuzz target. `tools/dev fuzz` is the long one."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tools.fuzz import native
from tools.fuzz.target import count_accepted

RUNS = {"registry": 300, "safetensors": 1500, "programs": 600, "paddle": 1500}


@pytest.mark.parametrize("name", RUNS)
def test_damaged_input_is_accepted_or_properly_refused(name, tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        accepted = pool.submit(count_accepted, name, RUNS[name], 0, tmp_path).result()
    assert 0.02 < accepted / RUNS[name] < 0.9, "the run is to reach both outcomes"


def test_the_readers_that_the_long_run_instruments_exist():
    assert [source for source in native.SOURCES if not source.exists()] == []
