"""Finds and reads a ResNet-18 in timm's layout, and images prepared as it asks."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from PIL import Image, ImageOps
from resnet import ResNet18

import gradsmith as gs

DEFAULT_MODEL = "timm/resnet18.a1_in1k"
CONFIG, WEIGHTS = FILES = ("config.json", "model.safetensors")
# timm's files do not name ImageNet's classes. This model's settings do, in the same order.
IMAGENET_NAMES_FROM = "microsoft/resnet-50"

Array = NDArray[Any]


class InputError(Exception):
    """A model or an image cannot be fetched or read. The message is meant for the user."""


@dataclass(frozen=True)
class Preparation:
    """How images were prepared when the model was validated."""

    size: int
    crop_fraction: float
    resampling: Image.Resampling
    mean: list[float]
    deviation: list[float]

    def read(self, path: Path) -> NDArray[np.float32]:
        """Scales the short side, crops the centre and normalises, to [3, size, size]."""
        with _blaming(path), Image.open(path) as file:
            image = ImageOps.exif_transpose(file).convert("RGB")
        short = int(self.size / self.crop_fraction)
        width, height = (short * side // min(image.size) for side in image.size)
        left, top = round((width - self.size) / 2), round((height - self.size) / 2)
        image = image.resize((width, height), self.resampling)
        pixels = np.asarray(image.crop((left, top, left + self.size, top + self.size)))
        normalised = (pixels / 255 - np.array(self.mean)) / np.array(self.deviation)
        return np.array(normalised.transpose(2, 0, 1), np.float32)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the options that `from_arguments` reads."""
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        metavar="NAME_OR_DIR",
        help=f"on Hugging Face, or a folder with {' and '.join(FILES)} (default: %(default)s)",
    )
    parser.add_argument("--device", default="cpu", help="cpu, gpu or gpu:N (default: %(default)s)")


def from_arguments(arguments: argparse.Namespace) -> tuple[Path, ResNet18, Preparation]:
    """The model's folder, the model and its preparation. Exits with a message if one is bad."""
    try:
        gs.set_device(arguments.device)
        folder = locate(arguments.model)
        preparation = load_preparation(folder)
        return folder, load_model(folder), preparation
    except (InputError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")


def locate(name: str) -> Path:
    """The folder of that name if there is one, else that of a download from Hugging Face."""
    if Path(name).is_dir():
        return Path(name)
    with _blaming(f"{name} is no folder, and cannot be downloaded"):
        paths = [_download(name, file) for file in FILES]
    return paths[0].parent


def from_pytorch(state: Mapping[str, Array]) -> dict[str, Array]:
    """Renames the running statistics, and turns the classifier's [out, in] into [in, out]."""
    return {
        key.replace("running_mean", "_mean").replace("running_var", "_variance"): (
            array.T if key == "fc.weight" else array
        )
        for key, array in state.items()
        if not key.endswith("num_batches_tracked")
    }


def load_model(folder: Path) -> ResNet18:
    """The model in float32, in evaluation mode."""
    with _blaming(folder / WEIGHTS):
        state = from_pytorch(safetensors.numpy.load_file(folder / WEIGHTS))
        widths = [len(state[f"layer{index}.0.bn1.weight"]) for index in (1, 2, 3, 4)]
        model = ResNet18(len(state["fc.bias"]), widths)
        if odd := sorted(state.keys() ^ model.state_dict().keys()):
            raise ValueError(f"{len(odd)} weights are missing or unexpected, such as {odd[0]}")
        model.set_state_dict({key: array.astype("float32") for key, array in state.items()})
    model.eval()
    return model


def load_preparation(folder: Path) -> Preparation:
    with _blaming(folder / CONFIG):
        config = json.loads((folder / CONFIG).read_bytes())
        if config["architecture"] != "resnet18":
            raise ValueError(f"architecture must be 'resnet18', got {config['architecture']!r}")
        settings = config["pretrained_cfg"]
        return Preparation(
            size=settings["input_size"][-1],
            crop_fraction=settings["crop_pct"],
            resampling=Image.Resampling[settings["interpolation"].upper()],
            mean=settings["mean"],
            deviation=settings["std"],
        )


def class_names(folder: Path, count: int) -> list[str]:
    """Those in the model's settings, else ImageNet's if there are as many, else numbers."""
    config = json.loads((folder / CONFIG).read_bytes())
    if len(names := config.get("label_names", [])) == count:
        return list(names)
    if count == 1000:
        try:
            with _blaming("cannot download the names of ImageNet's classes"):
                labels = json.loads(_download(IMAGENET_NAMES_FROM, CONFIG).read_bytes())["id2label"]
                return [labels[str(index)] for index in range(count)]
        except InputError as error:
            print(f"warning: {error}", file=sys.stderr)
    return [f"class {index}" for index in range(count)]


def _download(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, file))


@contextmanager
def _blaming(subject: object) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{subject}: lacks {error}") from error
    except Exception as error:  # safetensors raises no narrower class.
        raise InputError(f"{subject}: {error}") from error
