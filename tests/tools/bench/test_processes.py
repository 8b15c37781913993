"""The processes that hold a library. Only gradsmith and NumPy run in them here."""

import itertools

import numpy as np
import pytest

from tools.bench.definition import Case
from tools.bench.errors import BenchError
from tools.bench.libraries import Column
from tools.bench.remote import run_once, start_worker
from tools.bench.worker import SEED, time_case

GRADSMITH, NUMPY = Column.GRADSMITH, Column.NUMPY


def test_the_filled_buffer_and_its_gradient_are_those_of_tanh():
    x = np.random.RandomState(SEED).randn(1000, 256)
    for column in (GRADSMITH, NUMPY):
        with start_worker(column, threads=1) as worker:
            found = worker.prepare("fill-1000")
        np.testing.assert_allclose(found["value"].values, np.tanh(x), atol=1e-6)
        np.testing.assert_allclose(found["gradient of x"].values, np.cosh(x) ** -2, atol=1e-6)


def test_a_turn_resets_then_warms_up_then_evaluates():
    log = ["left from the last turn"]
    time_case(Case("log.append(1)", {"log": log}, results=None, reset=log.clear), calls=50)
    assert log == [1] * 55


def test_a_worker_process_computes_from_the_seeded_inputs():
    x, y = np.random.RandomState(SEED).randn(2, 8).astype(np.float32)
    with start_worker(NUMPY, threads=1) as worker:
        assert worker.version().startswith(np.__version__)
        np.testing.assert_array_equal(worker.prepare("add-no-grad")["value"].values, x + y)


def test_a_failing_worker_is_reported_with_its_output():
    expected = pytest.raises(BenchError, match=r"(?s)the numpy worker exited.*KeyError: 'absent'")
    with start_worker(NUMPY, threads=1) as worker, expected:
        worker.prepare("absent")


@pytest.mark.parametrize(("calls", "evaluations"), [(1, 2), (3, 4)])
def test_the_first_step_after_a_reset_is_never_timed(calls, evaluations):
    log = []
    time_case(Case("log.append(1)", {"log": log}, results=None, reset=log.clear), calls)
    assert len(log) == evaluations


def test_peak_memory_covers_the_weights_their_gradients_and_both_moments():
    _, peak, _ = run_once(GRADSMITH, "tools.bench.fresh.memory", "gradsmith", "1", "demo_mlp")
    weights = sum(a * b for a, b in itertools.pairwise((784, 256, 128, 100, 10)))
    assert peak > 4 * weights * np.float32().itemsize


def test_an_imported_library_must_compute():
    _, _, values = run_once(GRADSMITH, "tools.bench.fresh.importing", "gradsmith", "1")
    np.testing.assert_allclose(values, np.tanh(np.linspace(-2, 2, 8)), rtol=1e-6)


def test_a_failing_probe_is_reported_with_its_output():
    with pytest.raises(BenchError, match=r"(?s)exited with status 1 for gradsmith.*'absent'"):
        run_once(GRADSMITH, "tools.bench.fresh.memory", "gradsmith", "1", "absent")
