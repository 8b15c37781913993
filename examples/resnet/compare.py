"""Holds ResNet-18's logits and gradients to those of timm in PyTorch, on the same weights."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm_files
from PIL import Image
from resnet import ResNet18
from timm_files import Array

import gradsmith as gs
import gradsmith.nn.functional as F

HERE = Path(__file__).resolve().parent
DEFAULT_PEER = HERE.parents[1] / ".peers" / "torch" / "bin" / "python"
TOLERANCE = 1e-4


def write_random_images(folder: Path) -> list[Path]:
    """Smooth blotches of colour, one wide and one tall."""
    random = np.random.default_rng(0)
    sizes = {folder / "wide.png": (401, 300), folder / "tall.png": (250, 333)}
    for path, size in sizes.items():
        coarse = Image.fromarray(random.integers(0, 256, (12, 12, 3), np.uint8))
        coarse.resize(size, Image.Resampling.BICUBIC).save(path)
    return list(sizes)


def reference_results(
    python: Path, folder: Path, paths: Sequence[Path], output: Path
) -> dict[str, Array]:
    """Runs timm_reference.py, under a Python that has PyTorch."""
    script = HERE / "timm_reference.py"
    if subprocess.run([python, "-I", script, folder, output, *paths]).returncode != 0:
        sys.exit(f"error: the reference failed under {python}, which needs timm")
    with np.load(output) as results:
        return dict(results)


def relative_error(ours: gs.Tensor | None, theirs: Array) -> float:
    """The norm of the difference over that of `theirs`. Infinite if they cannot be compared."""
    if ours is None or ours.shape != list(theirs.shape):
        return np.inf
    difference = ours.numpy().astype(np.float64) - theirs
    error = np.linalg.norm(difference) / np.linalg.norm(theirs.astype(np.float64))
    return np.inf if np.isnan(error) else float(error)


def training_errors(model: ResNet18, reference: dict[str, Array]) -> dict[str, float]:
    """In training mode, where batch norm takes the statistics of the batch."""
    model.train()
    logits = model(gs.to_tensor(reference["images"], "float64"))
    F.cross_entropy(logits, gs.to_tensor(reference["labels"])).backward()
    expected = timm_files.from_pytorch(
        {key.removeprefix("grad."): reference[key] for key in reference if key.startswith("grad.")}
    )
    gradients = {
        name: relative_error(parameter.grad, expected[name])
        for name, parameter in model.named_parameters()
        if not parameter.stop_gradient
    }
    worst = max(gradients, key=gradients.__getitem__)
    return {
        "training logits, float64": relative_error(logits, reference["training_logits"]),
        f"worst of {len(gradients)} gradients, float64 ({worst})": gradients[worst],
    }


def compare(model: ResNet18, images: gs.Tensor, reference: dict[str, Array]) -> bool:
    """Prints each check, and returns whether all passed."""
    with gs.no_grad():
        errors = {
            "prepared images": relative_error(images, reference["images"]),
            "logits, float32": relative_error(model(images), reference["logits"]),
        }
    # In float32, rounding decides the sign of some ReLU's input, and so a whole term of a gradient.
    model.astype("float64")
    errors |= training_errors(model, reference)
    print(f"Errors are relative to the norm of PyTorch's result, and may be {TOLERANCE:.0e}.")
    for name, error in errors.items():
        print(f"{'ok' if error <= TOLERANCE else 'FAILED':7}{name}: {error:.1e}")
    return max(errors.values()) <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "images", nargs="*", type=Path, metavar="IMAGE", help="one batch (default: two random ones)"
    )
    parser.add_argument(
        "--torch-python",
        type=Path,
        default=DEFAULT_PEER,
        metavar="FILE",
        help="a Python with torch and timm (default: .peers/torch/bin/python)",
    )
    timm_files.add_arguments(parser)
    arguments = parser.parse_args()
    if not arguments.torch_python.is_file():
        parser.error(f"there is no {arguments.torch_python}; name a Python with --torch-python")
    folder, model, preparation = timm_files.from_arguments(arguments)

    with tempfile.TemporaryDirectory() as scratch:
        paths = arguments.images or write_random_images(Path(scratch))
        try:
            images = gs.to_tensor(np.stack([preparation.read(path) for path in paths]))
        except timm_files.InputError as error:
            sys.exit(f"error: {error}")
        print(f"Running timm on a batch of shape {images.shape}", flush=True)
        output = Path(scratch, "outputs.npz")
        reference = reference_results(arguments.torch_python.absolute(), folder, paths, output)
    print("Running gradsmith", flush=True)
    if not compare(model, images, reference):
        sys.exit("error: the results differ")


if __name__ == "__main__":
    main()
