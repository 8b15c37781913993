"""Every op of the registry answers wrong types, ranks, shapes, axes and sizes as it should.

GRADSMITH_CALLS, as COUNT or COUNT:SEED, is the number of random mixtures of them for each op.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import bad_calls
import pytest

import gradsmith as gs

GENERATED = Path(__file__).parents[3] / "build/generated/test_ops.py"

pytestmark = pytest.mark.cpu_only("it forks, and limits the address space")


@pytest.mark.skipif(not GENERATED.exists(), reason="it takes its samples from the build")
def test_a_bad_call_gives_a_result_or_an_error_that_names_the_op_and_changes_nothing():
    count, _, seed = os.environ.get("GRADSMITH_CALLS", "40").partition(":")
    command = [sys.executable, bad_calls.__file__, GENERATED, count, seed]
    environment = dict(os.environ)
    if bad_calls.IS_SANITIZED:
        environment["ASAN_OPTIONS"] += f":max_allocation_size_mb={bad_calls.MAY_RESERVE >> 20}"
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    total = re.fullmatch(r"(\d+) calls\n", result.stdout)
    assert total, result.stdout + result.stderr
    assert int(total[1]) > 100 * len(gs.op_names())


@pytest.mark.unsanitized("it measures resident memory")
def test_each_kind_of_fault_is_reported_with_its_call(run_python):
    result = run_python(
        """
        import os, signal
        import bad_calls

        def planted(x, fault):
            match fault:
                case "crash": os.kill(os.getpid(), signal.SIGKILL)
                case "hang":
                    signal.setitimer(signal.ITIMER_PROF, 0.01)
                    while True: pass
                case "memory": b"x" * (bad_calls.MAY_TOUCH + 2**24)
                case "nameless": raise ValueError("no")
                case "write": x.add_(1); raise ValueError("planted: no")
            return x

        gs._C.planted = planted
        faults = ["crash", "hang", "none", "memory", "nameless", "write"]
        bad_calls.check("planted", [[bad_calls.Spec((), "float32"), each] for each in faults])
        """,
        PYTHONPATH=str(Path(bad_calls.__file__).parent),
    )
    assert re.findall(r"'(\w+)'\): (\w+ \w+)", result.stdout) == [
        ("crash", "it ended"),
        ("hang", "it hung"),
        ("memory", "it filled"),
        ("nameless", "its error"),
        ("write", "it wrote"),
    ]
