"""Finds, reads and writes a GPT-2 model in Hugging Face's layout."""

import argparse
import dataclasses
import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors.numpy
from gpt2 import GPT2, Config
from tokenizers import CompiledTokenizer, Tokenizer

import gradsmith as gs

DEFAULT_MODEL = "openai-community/gpt2"
CONFIG, TOKENIZER, WEIGHTS = FILES = ("config.json", "tokenizer.json", "model.safetensors")
# Other values of these settings describe a network that gpt2.py does not compute.
FIXED_SETTINGS = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}
# Older checkpoints store the causal mask, and a second copy of the token embedding.
REDUNDANT_KEYS = (".attn.bias", ".attn.masked_bias", "lm_head.weight")


class ModelError(Exception):
    """The model cannot be fetched, read or written. The message is meant for the user."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the options that `from_arguments` reads."""
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        metavar="NAME_OR_DIR",
        help=f"on Hugging Face, or a folder with {', '.join(FILES)} (default: %(default)s)",
    )
    parser.add_argument("--device", default="cpu", help="cpu, gpu or gpu:N (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")


def from_arguments(arguments: argparse.Namespace) -> tuple[Path, GPT2, CompiledTokenizer]:
    """The model's folder, the model and its tokenizer. Exits with a message if one is bad."""
    try:
        gs.set_device(arguments.device)
        gs.seed(arguments.seed)
        folder = locate(arguments.model)
        return folder, load_model(folder), load_tokenizer(folder)
    except (ModelError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")


def locate(name: str) -> Path:
    """The folder of that name if there is one, else that of a download from Hugging Face."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import hf_hub_download

    with _blaming(f"{name} is no folder, and cannot be downloaded"):
        paths = [Path(hf_hub_download(name, file)) for file in FILES]
    return paths[0].parent


def load_model(folder: Path) -> GPT2:
    """The model in float32, in evaluation mode."""
    with _blaming(folder / CONFIG):
        model = GPT2(_config_of(json.loads((folder / CONFIG).read_bytes())))
    with _blaming(folder / WEIGHTS):
        state = {
            key.removeprefix("transformer."): array.astype("float32", copy=False)
            for key, array in safetensors.numpy.load_file(folder / WEIGHTS).items()
            if not key.endswith(REDUNDANT_KEYS)
        }
        if odd := sorted(state.keys() ^ model.state_dict().keys()):
            raise ValueError(f"{len(odd)} weights are missing or unexpected, such as {odd[0]}")
        # GPT-2 stores the weight of a linear layer as [in, out], as nn.Linear does.
        model.set_state_dict(state)
    model.eval()
    return model


def load_tokenizer(folder: Path) -> CompiledTokenizer:
    with _blaming(folder / TOKENIZER):
        return Tokenizer.from_file(folder / TOKENIZER).compile()


def save(model: GPT2, source: Path, folder: Path) -> None:
    """Writes the model to `folder`, with the settings and the tokenizer of `source`."""
    with _blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in (CONFIG, TOKENIZER):
            shutil.copyfile(source / name, folder / name)
        state = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
        # With this mark, transformers reads the file too.
        safetensors.numpy.save_file(state, folder / WEIGHTS, metadata={"format": "pt"})


def _config_of(settings: dict[str, object]) -> Config:
    for key, supported in FIXED_SETTINGS.items():
        if settings.get(key, supported) != supported:
            raise ValueError(f"{key} must be {supported!r}, got {settings[key]!r}")
    names = {field.name for field in dataclasses.fields(Config)}
    return Config(**{key: settings[key] for key in names & settings.keys()})  # type: ignore[arg-type]


@contextmanager
def _blaming(subject: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # tokenizers and safetensors raise no narrower class.
        raise ModelError(f"{subject}: {error}") from error
