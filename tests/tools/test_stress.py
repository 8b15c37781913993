"""Short forms of those checks of `tools/dev stress` that need no clock and little memory."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from tools.stress import growth, leaks, threads


def verdicts(findings):
    return [each.holds or each for each in findings]


def test_memory_and_references_stay_flat_over_training_with_failing_calls():
    # In a fresh process, where no other test has left free memory for a leak to hide in.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert verdicts(pool.submit(leaks.check, 1500).result()) == [True] * 3


def test_eight_threads_train_their_own_models_and_share_parameters():
    assert verdicts(threads.check(40)) == [True] * 2


def test_the_registry_that_the_growth_check_copies_from_the_library_compiles(tmp_path):
    prepare, _ = growth.WORKLOADS["entries of a registry"]
    assert "op99" in str(prepare(100, tmp_path)())
