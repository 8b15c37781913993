"""The command line that train.py and cnn.py share."""

import argparse
import sys
from pathlib import Path

import dataset

import gradsmith as gs


def make_parser(description: str | None, epochs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--epochs", type=int, default=epochs, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--device", default="cpu", help="cpu, gpu or gpu:N (default: %(default)s)")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help=f"folder with the four .gz files (default: {dataset.SYSTEM_FOLDER}, else a download)",
    )
    source.add_argument(
        "--url", help=f"download the files from here (default: {dataset.OFFICIAL_URL})"
    )
    parser.add_argument(
        "--min-accuracy",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="fail if the final test accuracy is below this, such as 0.88",
    )
    return parser


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    arguments = parser.parse_args()
    if arguments.epochs < 1:
        parser.error(f"--epochs must be at least 1, got {arguments.epochs}")
    if not 0 <= arguments.seed < 2**63:
        parser.error(f"--seed must be from 0 to 2**63 - 1, got {arguments.seed}")
    if not 0 <= arguments.min_accuracy <= 1:
        parser.error(f"--min-accuracy must be from 0 to 1, got {arguments.min_accuracy:g}")
    return arguments


def set_up(arguments: argparse.Namespace) -> tuple[Path, dataset.Split, dataset.Split]:
    """Chooses the device, and returns the data's folder, the training set and the test set."""
    try:
        gs.set_device(arguments.device)
    except (RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")
    try:
        folder = dataset.locate(arguments.data, arguments.url)
        return folder, *dataset.load(folder)
    except dataset.DataError as error:
        sys.exit(f"error: {error}")


def describe_data(folder: Path, training: dataset.Split, test: dataset.Split) -> None:
    print(f"Fashion-MNIST (Zalando Research, MIT licence), from {folder}")
    print(f"{len(training.labels)} training images, {len(test.labels)} test images")


def conclude(score: float, arguments: argparse.Namespace) -> None:
    """Prints the final accuracy, and fails if more was asked for."""
    print(f"final test accuracy: {score:.2%}")
    if score < arguments.min_accuracy:
        sys.exit(f"error: test accuracy {score:.2%} is below {arguments.min_accuracy:.2%}")
