"""Runs scripts on several ranks of this machine, with a real mpiexec."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PRELUDE = "import gradsmith as gs\nimport gradsmith.distributed as dist\n"
TIMEOUT = 120  # Only so that a hang fails.
# Debian gives the plain name `mpiexec` to one of the libraries that it has, so the tests name both
# the launcher and mpi4py's library. GRADSMITH_TEST_MPI chooses them.
LIBRARY = os.environ.get("GRADSMITH_TEST_MPI") or "mpich"
# These keep a job to this machine, and its data to shared memory.
OPTIONS = {
    "mpich": "-hosts 127.0.0.1 -genv UCX_TLS self,sm",
    "openmpi": "--host localhost --oversubscribe --bind-to none --allow-run-as-root "
    "--mca plm isolated --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader",
}
LOCAL = {"MPI4PY_MPIABI": LIBRARY, "PYTHONPATH": str(HERE.parent / "harness")}


@pytest.fixture(scope="session")
def run_ranks():
    """`run(count, script, *arguments, check=True, **environment)` gives the CompletedProcess.

    The script is a Path, or code that finds `gs` and `dist` imported. With `check` it must succeed.
    """
    assert LIBRARY in OPTIONS, f"GRADSMITH_TEST_MPI must be one of {list(OPTIONS)}"
    mpiexec = shutil.which(f"mpiexec.{LIBRARY}") or shutil.which("mpiexec")
    assert mpiexec, f"there is no mpiexec; `tools/dev test-mpi {LIBRARY}` installs it"

    def run(count, script, *arguments, check=True, **environment):
        source = [script] if isinstance(script, Path) else ["-c", PRELUDE + textwrap.dedent(script)]
        command = [
            mpiexec,
            *OPTIONS[LIBRARY].split(),
            "-n",
            count,
            sys.executable,
            *source,
            *arguments,
        ]
        with subprocess.Popen(
            [str(each) for each in command],
            env={**os.environ, **LOCAL, **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as job:
            try:
                output, errors = job.communicate(timeout=TIMEOUT)
            except subprocess.TimeoutExpired:
                job.terminate()  # mpiexec passes this on to the ranks.
                pytest.fail("the job hung\n" + "\n".join(job.communicate(timeout=TIMEOUT)))
        if check:
            assert job.returncode == 0, f"exit status {job.returncode}\n{output}\n{errors}"
        return subprocess.CompletedProcess(command, job.returncode, output, errors)

    return run


@pytest.fixture(scope="session")
def run_checks(run_ranks, tmp_path_factory):
    """`run(count, path, name)` requires that the function of that name passes on every rank.

    All functions of the file whose names start with `check_` run in one launch, which is kept.
    With `count` 1 that is a plain process. See `rank_checks.py` in the harness.
    """
    launches = {}

    def run(count, path, name):
        if (count, path) not in launches:
            folder = tmp_path_factory.mktemp("ranks")
            program = [HERE.parent / "harness/rank_checks.py", path, folder]
            if count == 1:
                job = subprocess.run(
                    [sys.executable, *program], capture_output=True, text=True, timeout=TIMEOUT
                )
            else:
                launches[count, path] = None
                job = run_ranks(count, *program, check=False)
            launches[count, path] = folder, job
        assert launches[count, path], "the job hung"
        folder, job = launches[count, path]
        ending = f"exit status {job.returncode}\n{job.stdout}\n{job.stderr}"
        assert len(list(folder.glob(f"{name}.passed.*"))) == count, ending

    return run
