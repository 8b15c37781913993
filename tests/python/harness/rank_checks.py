"""The program of a rank: runs a file's `check_` functions in order, and marks each that passes.

A failure ends the job, so the checks after it fail too, with the same output.
"""

import faulthandler
import re
import runpy
import sys
import warnings
from pathlib import Path


def checks_in(path):
    return re.findall(r"^def (check_\w+)", path.read_text(encoding="utf-8"), re.MULTILINE)


def main(path, folder):
    import gradsmith as gs

    warnings.simplefilter("error")
    gs.distributed.init_parallel_env()
    faulthandler.dump_traceback_later(100, exit=True)  # Shows where a hang is.
    names = runpy.run_path(str(path))
    for name in checks_in(path):
        gs.seed(0)
        names[name]()
        gs.distributed.barrier()
        (folder / f"{name}.passed.{gs.distributed.get_rank()}").touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
