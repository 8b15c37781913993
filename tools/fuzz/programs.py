"""A program's JSON, given a sound checksum, is refused by name, or prints and runs as ops do."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any

import gradsmith as gs
from gradsmith import _C, static

from .mutations import mutated_json
from .target import ROOT

_VERSION_1 = ROOT / "tests/python/programs/version_1"
_WORDS = (
    *({"slot": slot} for slot in range(12)),
    *("tensor", "int8", "bool", "float8_e5m2", "gpu:99", "//", "is", "forward", "training"),
    *({"float": "nan"}, {"dtype": "int64"}, {"value": 1}, {"list": ["tensor"]}, {"error": "no"}),
    {"dict": ["tensor"], "keys": [{"list": []}]},
    {"tensor": "01", "dtype": "bool", "shape": [1]},
)
_ERRORS_OF_OPS = (IndexError, MemoryError, RuntimeError, TypeError, ValueError, ZeroDivisionError)


def _differentiates(x: gs.Tensor) -> Any:
    x = x.detach()
    x.stop_gradient = False
    (slope,) = gs.grad((x * x).sum(), x, create_graph=True)
    assert slope is not None
    slope.sum().backward()
    return slope, x.grad


def _writes(x: gs.Tensor) -> Any:
    y = x.clone()
    y[1:, ::-1] = x[:1]
    y[x > 0] = 2
    with gs.no_grad():
        y.set_value(y.to("float64").to("float32").exp_())
    return {"parts": y.split(2, 1), "same": bool(y.sum() > 0), "first": x[0, 0].item()}


def _reshapes(x: gs.Tensor) -> Any:
    image = x.reshape([1, 1, x.shape[0], 2]).tile([1, 2, 1, 2])
    pooled = gs.nn.functional.max_pool2d(image, 2, padding="SAME")
    return gs.nn.functional.interpolate(pooled, scale_factor=[2.0, 1.5]).topk(1), x.stride()


def _content_of(text: str) -> bytes:
    return _C._unseal_json(text).encode()


def seeds(folder: Path) -> list[bytes]:
    gs.set_num_threads(1)  # Each thread would reserve memory of its own.
    found = [_content_of((_VERSION_1 / "layer.json").read_text())]
    found += [
        _content_of(x.to_json()) for x in gs.load(_VERSION_1 / "programs.safetensors").values()
    ]
    for function in (_differentiates, _writes, _reshapes):
        gs.jit.save(function, folder / "seed", [static.InputSpec([None, 2], example=_input())])
        content = json.loads(_content_of((folder / "seed.json").read_text()))
        # With the id of the one file of tensors that all inputs get.
        content["save_id"] = json.loads(found[0])["save_id"]
        variant = next(iter(content["methods"]["forward"]["variants"].values()))
        bare = {"program": variant["program"], "parameters": [], "starts": [], "names": {"y": 2}}
        found += json.dumps(content).encode(), json.dumps(bare).encode()
    return found


@cache
def _op_names() -> list[str]:
    return [info["name"] for info in _C._op_table("gs")]


def mutated(data: bytes, random: Random) -> bytes:
    return mutated_json(data, (*_WORDS, *random.sample(_op_names(), 4)), random)


def _input() -> gs.Tensor:
    return gs.ones([3, 2])


@contextmanager
def _as_an_op() -> Iterator[None]:
    try:
        yield
    except _ERRORS_OF_OPS as error:
        assert str(error), repr(error)


def _use_program(program: static.Program) -> None:
    assert str(static.Program.from_json(program.to_json())) == str(program)
    contents = program._contents()
    with static.scope_guard(static.Scope()):
        with _as_an_op():
            state = {each.name: gs.ones(each.shape, each.dtype) for each in contents.state}
            static.set_program_state(program, state)
        feed = {each.name: _input() for each in contents.inputs}
        for each in (program, program.clone(for_test=True)):
            with _as_an_op():
                static.Executor().run(each, feed, list(program._slots)[:2], return_numpy=False)


def _use_layer(layer: gs.jit.TranslatedLayer) -> None:
    for name in layer._content["methods"]:
        for switch in (layer.train, layer.eval):
            switch()
            with _as_an_op():
                str(layer.program(name))
                getattr(layer, name)(_input())


def check(data: bytes, folder: Path) -> bool:
    text = _C._seal_json(data.decode(errors="replace"))
    load: Callable[[], Any] = partial(static.Program.from_json, text)
    if is_layer := b'"methods"' in data:
        (folder / "fuzzed.json").write_text(text, encoding="utf-8")
        if not (tensors := folder / "fuzzed.safetensors").exists():
            tensors.write_bytes((_VERSION_1 / "layer.safetensors").read_bytes())
        load = partial(gs.jit.load, folder / "fuzzed")
    try:
        loaded = load()
    except ValueError as error:
        assert ("fuzzed." if is_layer else "from_json: ") in str(error), repr(error)
        return False
    (_use_layer if is_layer else _use_program)(loaded)
    return True
