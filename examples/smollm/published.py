"""Finds and reads a Llama model, its tokenizer and its chat template in Hugging Face's layout."""

import argparse
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import ml_dtypes  # noqa: F401  (It teaches NumPy, and so safetensors, the name "bfloat16".)
import numpy as np
import safetensors.numpy
from jinja2.sandbox import ImmutableSandboxedEnvironment
from smollm import Config, Llama
from tokenizers import Tokenizer

import gradsmith as gs
from gradsmith import nn

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG, WEIGHTS = "config.json", "model.safetensors"
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
TEMPLATE = "chat_template.jinja"
# Other values of these settings describe a network that smollm.py does not compute.
FIXED_SETTINGS = {
    "model_type": "llama",
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_interleaved": False,
    "partial_rotary_factor": 1,
    "quantization_config": None,
}
# Some checkpoints store the rotary frequencies, or a second copy of a tied embedding.
REDUNDANT_KEYS = (".rotary_emb.inv_freq", "lm_head.weight")

# A "role", which is "system", "user" or "assistant", and a "content".
Message = dict[str, str]


class ModelError(Exception):
    """The model cannot be fetched, read or used. The message is meant for the user."""


class ChatTokenizer:
    """Turns a conversation into the token ids that the model was trained to answer."""

    def __init__(self, folder: Path) -> None:
        with _blaming(folder / TOKENIZER):
            self.tokenizer = Tokenizer.from_file(folder / TOKENIZER).compile()
        with _blaming(folder / TOKENIZER_CONFIG):
            settings = _read_json(folder / TOKENIZER_CONFIG)
            special = {
                key: value["content"] if isinstance(value, dict) else value
                for key, value in settings.items()
                if key.endswith("_token") and isinstance(value, str | dict)
            }
        with _blaming(f"the chat template of {folder}"):
            source = settings.get("chat_template")
            if (folder / TEMPLATE).is_file():
                source = (folder / TEMPLATE).read_text(encoding="utf-8")
            if not isinstance(source, str):
                raise ValueError(
                    f"there is none in {TOKENIZER_CONFIG} or {TEMPLATE}; use an instruct model"
                )
            # A template is a program that comes with the download, so it runs in a sandbox.
            jinja = ImmutableSandboxedEnvironment(
                trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
            )
            self._template = jinja.from_string(source, special | {"raise_exception": _refuse})
        with _blaming(folder / CONFIG):
            ends = _read_json(folder / CONFIG).get("eos_token_id")
            ends = [*ends] if isinstance(ends, list) else [ends]
            ends.append(self.tokenizer.token_to_id(special.get("eos_token", "")))
            self.end_tokens: set[int] = {each for each in ends if each is not None}

    def encode(self, messages: Sequence[Message]) -> list[int]:
        """The ids of the messages, followed by those that open the assistant's reply."""
        with _blaming("cannot encode the conversation"):
            text = self._template.render(messages=messages, add_generation_prompt=True)
            return list(self.tokenizer.encode(text, add_special_tokens=False).ids)


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        metavar="NAME_OR_DIR",
        help=f"on Hugging Face, or a folder with {CONFIG}, {WEIGHTS}, {TOKENIZER} and "
        f"{TOKENIZER_CONFIG} (default: %(default)s)",
    )


def locate(name: str) -> Path:
    """The folder of that name if there is one, else that of a download from Hugging Face."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import hf_hub_download

    with _blaming(f"{name} is no folder, and cannot be downloaded"):
        folder = Path(hf_hub_download(name, CONFIG)).parent
    load_config(folder)  # Refuses another network before its weights are fetched.

    def fetch(file: str) -> Path:
        with _blaming(f"cannot download {file} of {name}"):
            return Path(hf_hub_download(name, file))

    with _blaming(name):
        if "chat_template" not in _read_json(fetch(TOKENIZER_CONFIG)):
            fetch(TEMPLATE)
    fetch(TOKENIZER)
    fetch(WEIGHTS)
    return folder


def load_config(folder: Path) -> Config:
    with _blaming(folder / CONFIG):
        return _config_of(_read_json(folder / CONFIG))


def load_model(folder: Path, dtype: str = "bfloat16") -> Llama:
    """The model on the current device, with its weights in `dtype`."""
    config = load_config(folder)
    with _blaming(folder / WEIGHTS):
        if not (folder / WEIGHTS).exists() and (folder / f"{WEIGHTS}.index.json").exists():
            raise ValueError("the weights must be in this one file, and not in shards")
        unread = safetensors.numpy.load_file(folder / WEIGHTS)

        def read(shapes: dict[str, tuple[int, ...]]) -> nn.Parameter:
            for name, shape in shapes.items():
                if name not in unread:
                    raise ValueError(f"{name} is missing")
                if (found := unread[name].shape) != shape:
                    raise ValueError(f"{name} has shape {found}, but {CONFIG} implies {shape}")
            stacked = np.concatenate([unread.pop(name) for name in shapes])
            return nn.Parameter(gs.to_tensor(stacked).astype(dtype))

        model = Llama(config, read)
        if odd := sorted(name for name in unread if not name.endswith(REDUNDANT_KEYS)):
            raise ValueError(f"{len(odd)} weights are unexpected, such as {odd[0]}")
    model.eval()
    return model


def _config_of(written: dict[str, Any]) -> Config:
    """A setting that is absent or null has the default that transformers gives it."""
    settings = {key: value for key, value in written.items() if value is not None}
    # transformers 5 writes `rope_parameters` in place of `rope_scaling` and `rope_theta`.
    rope = settings.get("rope_scaling") or settings.get("rope_parameters") or {}
    if (kind := rope.get("rope_type", rope.get("type", "default"))) != "default":
        raise ValueError(f"rope_type must be 'default', without scaling, got {kind!r}")
    settings |= rope
    for key, supported in FIXED_SETTINGS.items():
        if settings.get(key, supported) != supported:
            raise ValueError(f"{key} must be {supported!r}, got {settings[key]!r}")

    def size(key: str, default: int | None = None) -> int:
        if type(value := settings.get(key, default)) is not int or value < 1:
            raise ValueError(f"{key} must be a positive integer, got {value!r}")
        return value

    def constant(key: str, default: float) -> float:
        if (
            type(value := settings.get(key, default)) not in (int, float)
            or not 0 < value < math.inf
        ):
            raise ValueError(f"{key} must be a positive number, got {value!r}")
        return float(value)

    width, heads = size("hidden_size"), size("num_attention_heads")
    key_heads, depth = size("num_key_value_heads", heads), size("head_dim", width // heads)
    if heads % key_heads:
        raise ValueError(f"num_key_value_heads must divide the {heads} heads, got {key_heads}")
    if depth % 2:
        raise ValueError(f"head_dim must be even, got {depth}")
    return Config(
        vocab_size=size("vocab_size"),
        hidden_size=width,
        intermediate_size=size("intermediate_size"),
        num_hidden_layers=size("num_hidden_layers"),
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        head_dim=depth,
        max_position_embeddings=size("max_position_embeddings", 2048),
        rms_norm_eps=constant("rms_norm_eps", 1e-6),
        rope_theta=constant("rope_theta", 10000),
        tie_word_embeddings=bool(settings.get("tie_word_embeddings", False)),
    )


def _read_json(path: Path) -> dict[str, Any]:
    if not isinstance(settings := json.loads(path.read_bytes()), dict):
        raise ValueError(f"expected a JSON object, got {type(settings).__name__}")
    return settings


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


@contextmanager
def _blaming(subject: object) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # tokenizers and safetensors raise no narrower class.
        raise ModelError(f"{subject}: {error}") from error
