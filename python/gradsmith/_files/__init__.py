"""`save` and `load`. The modules behind them are imported on first use."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable
from typing import IO, Any, TypeAlias

from .. import _C, _place
from .._argument_checks import checked_flag
from .._hints import explain_arguments

_Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_PADDLE_SUFFIXES = (".pdparams", ".pdopt")


def _path_in(caller: str, path: object, method: str) -> str | None:
    """Returns `path` as a string, or None if it is a file object that has `method`."""
    import io

    if isinstance(path, str | bytes | os.PathLike):
        return os.fsdecode(path)
    if isinstance(path, io.TextIOBase):
        raise TypeError(f"{caller}: the file is open for text; open it in binary mode")
    if not callable(getattr(path, method, None)):
        raise TypeError(f"{caller}: 'path' must be a path or a file, got {type(path).__name__}")
    return None


def _check_flags(caller: str, **flags: object) -> None:
    for name, value in flags.items():
        checked_flag(caller, name, value)


def _listed(name: str, items: Iterable[Any] | None) -> list[Any] | None:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable | None):
        raise TypeError(f"load: '{name}' must be a list, got {items!r}")
    return None if items is None else list(items)


def _open_for_load(path: str) -> IO[bytes]:
    try:
        return open(path, "rb")
    except FileNotFoundError:
        from .missing import missing_file_error

        stem = os.path.splitext(path)[0]
        suffixes = (".safetensors", ".safetensors.index.json", *_PADDLE_SUFFIXES)
        spellings = [start + suffix for start in (path, stem) for suffix in suffixes]
        raise missing_file_error("load: the path", path, spellings) from None
    except IsADirectoryError:
        reason = (
            "load: the path is a directory; name a file in it, or use distributed.load_state_dict "
            "for a distributed checkpoint"
        )
        raise IsADirectoryError(errno.EISDIR, reason, os.path.abspath(path)) from None


@explain_arguments("save")
def save(
    obj: object,
    path: _Path | IO[bytes],
    protocol: int = 4,
    *,
    save_as_fp16: bool = False,
    safetensors: bool = False,
) -> None:
    """Writes a checkpoint: tensors, arrays and plain values, in nested dicts, lists and tuples.

    The file is in the safetensors format, with checksums. It replaces an older file atomically, so
    that file stays intact if the process is killed or the disk fills up.

    Unlike `torch.save`, it does not pickle arbitrary objects. Save the `state_dict()` of a layer or
    an optimizer, or use `jit.save` for a model that has to run without its source.

    Args:
        obj: The value to store. If a part of it cannot be stored, a `TypeError` says which.
        path: A path, whose missing folders are created, or a binary file object. A name that ends
            in `.pdparams` or `.pdopt` selects Paddle's format.
        protocol: Has no effect. It accepts 2, 3 or 4, as in Paddle.
        save_as_fp16: Whether to cast every float tensor and array to half precision.
        safetensors: Whether to write the safetensors format even under one of Paddle's names.

    Examples:
        >>> import tempfile
        >>> import gradsmith as gs
        >>> model = gs.nn.Linear(2, 3)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     gs.save({"model": model.state_dict(), "epoch": 3}, f"{folder}/last.safetensors")
        ...     state = gs.load(f"{folder}/last.safetensors")
        >>> list(state["model"]), state["epoch"]
        (['weight', 'bias'], 3)
    """
    from .atomic import atomic_write
    from .checkpoint import write_checkpoint
    from .paddle_writer import write_paddle
    from .streams import name_of

    _check_flags("save", save_as_fp16=save_as_fp16, safetensors=safetensors)
    if protocol not in (2, 3, 4):
        raise ValueError(f"save: 'protocol' must be 2, 3 or 4, got {protocol!r}")
    target = _path_in("save", path, "write")
    name = target if target is not None else name_of(path) or ""
    is_paddle_format = name.endswith(_PADDLE_SUFFIXES) and not safetensors
    write = write_paddle if is_paddle_format else write_checkpoint
    if target is None:
        write(obj, path, as_fp16=save_as_fp16)
    else:
        with atomic_write(target) as file:
            write(obj, file, as_fp16=save_as_fp16)


@explain_arguments("load")
def load(
    path: _Path | IO[bytes],
    *,
    place: _place.Place | str | None = None,
    return_numpy: bool = False,
    load_as_fp16: bool = False,
    keys: Iterable[object] | None = None,
    names: Iterable[str] | None = None,
    keep_name_table: bool = False,
    safetensors: bool = False,
) -> Any:
    """Reads a checkpoint that `save`, the `safetensors` package or Paddle has written.

    It recognizes the format from the contents, and raises `ValueError` if it finds the file
    damaged. It never runs code from a file, so it needs nothing like PyTorch's `weights_only`. It
    cannot read the files of `torch.save`: convert those to safetensors.

    Args:
        path: A path, or a binary file object. The path of a sharded model's `*.index.json` reads
            all of the shards into one dict.
        place: The device that the tensors go to, like PyTorch's `map_location`. By default it is
            the one from `set_device`, wherever the tensors were when they were saved.
        return_numpy: Whether to return NumPy arrays in place of tensors.
        load_as_fp16: Whether to cast every float tensor and array to half precision.
        keys: The entries to read, as keys of the outermost dict or as dotted paths such as
            "model.weight". No other tensor is read. By default it reads everything.
        names: The names of the parameters in a `.pdiparams` file, which stores none itself.
        keep_name_table: Whether to keep the entry `StructuredToParameterName@@` of a file in
            Paddle's format.
        safetensors: Has no effect. It is accepted as in Paddle.

    Returns:
        The object that was saved. With `keys`, it is a dict of just those entries.

    Examples:
        >>> import tempfile
        >>> import gradsmith as gs
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = f"{folder}/last.safetensors"
        ...     gs.save({"model": {"weight": gs.ones([2])}, "epoch": 3}, path)
        ...     state, part = gs.load(path, place="cpu"), gs.load(path, keys=["epoch"])
        >>> state["model"]["weight"].tolist(), part
        ([1.0, 1.0], {'epoch': 3})
    """
    from contextlib import ExitStack

    from .formats import has_known_start, outline_of
    from .outline import LoadOptions, materialize, select
    from .sharded import read_shards
    from .streams import InputFile, name_of

    _check_flags(
        "load",
        return_numpy=return_numpy,
        load_as_fp16=load_as_fp16,
        keep_name_table=keep_name_table,
        safetensors=safetensors,
    )
    if return_numpy and place is not None:
        raise ValueError("load: arrays have no place; give 'place' or 'return_numpy', not both")
    device = _place.CPU if return_numpy else _C._get_device()
    if place is not None:
        device = _place.device_of("load", place, "place")
    options = LoadOptions(_place.from_device(device), return_numpy, load_as_fp16)
    keys, names = _listed("keys", keys), _listed("names", names)

    def read(source: InputFile, wanted: list[Any] | None) -> Any:
        outline, end = outline_of(source, names, keep_name_table)
        if wanted is not None:
            outline = select(outline, wanted, source.name)
        loaded = materialize(outline, options, source.name)
        source.finish_at(end)
        return loaded

    def read_shard(shard: str, wanted: list[Any]) -> Any:
        with open(shard, "rb") as file:
            return read(InputFile(file, shard, is_whole=True), wanted)

    with ExitStack() as stack:
        if (own_path := _path_in("load", path, "read")) is None:
            source = InputFile(path, name_of(path), is_whole=False)
        else:
            source = InputFile(
                stack.enter_context(_open_for_load(own_path)), own_path, is_whole=True
            )
        if not has_known_start(source):
            return read_shards(source, own_path or name_of(path), keys, read_shard)
        return read(source, keys)
