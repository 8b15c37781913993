"""Runs train.py under PaddlePaddle and under gradsmith, and compares the losses."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT = Path(__file__).resolve().with_name("train.py")
OUR_IMPORT = "\nimport gradsmith as paddle\n"
THEIR_IMPORT = "\nimport paddle\n"
# docs/examples.md has the measurements behind these.
TOLERANCES = {"float32": 1e-4, "float64": 1e-6}


def losses(library: str, python: Path, source: str, options: list[str]) -> dict[str, float]:
    """What the script prints, by the label of each line."""
    print(f"running under {library}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, SCRIPT.name)
        script.write_text(source, encoding="utf-8")
        try:
            result = subprocess.run([python, script, *options], capture_output=True, text=True)
        except OSError as error:
            sys.exit(f"error: cannot run {python}: {error.strerror}")
    found = re.findall(r"^(.+): loss (\S+)$", result.stdout, re.MULTILINE)
    if result.returncode != 0 or not found:
        sys.exit(f"{result.stderr}error: the script failed under {library}, with {python}")
    return {label: float(value) for label, value in found}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--paddle",
        type=Path,
        default=SCRIPT.parents[2] / ".peers" / "paddle",
        metavar="PATH",
        help="a Python that has paddlepaddle, or its environment (default: .peers/paddle)",
    )
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--dtype", choices=list(TOLERANCES), default="float32")
    arguments = parser.parse_args()
    if arguments.paddle.is_dir():
        arguments.paddle /= "bin/python"
    if not arguments.paddle.is_file():
        parser.error(f"{arguments.paddle} does not exist; give --paddle a Python with paddlepaddle")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    source = SCRIPT.read_text(encoding="utf-8")
    if source.count(OUR_IMPORT) != 1:
        sys.exit(f"error: {SCRIPT.name} must have the line '{OUR_IMPORT.strip()}' once")
    options = [f"--seed={arguments.seed}", f"--dtype={arguments.dtype}"]
    their_source = source.replace(OUR_IMPORT, THEIR_IMPORT)
    theirs = losses("paddle", arguments.paddle.absolute(), their_source, options)
    ours = losses("gradsmith", Path(sys.executable), source, options)
    if list(theirs) != list(ours):
        sys.exit(f"error: paddle printed {len(theirs)} losses, and gradsmith {len(ours)}")

    differences = {label: abs(ours[label] - theirs[label]) for label in ours}
    print(f"{'':10} {'paddle':>11} {'gradsmith':>11} {'difference':>11}")
    for label, difference in differences.items():
        print(f"{label:10} {theirs[label]:11.7f} {ours[label]:11.7f} {difference:11.1e}")
    tolerance = TOLERANCES[arguments.dtype]
    if beyond := [label for label, each in differences.items() if not each <= tolerance]:
        hint = "; --dtype float64 shows whether rounding did it" * (arguments.dtype == "float32")
        sys.exit(f"error: the losses differ by over {tolerance:.0e}, first at {beyond[0]}{hint}")
    print(f"largest difference: {max(differences.values()):.1e} (allowed: {tolerance:.0e})")


if __name__ == "__main__":
    main()
