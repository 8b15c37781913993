"""Reads a model that Hugging Face's tools have split into shards, given its `*.index.json`."""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from .outline import select
from .streams import InputFile

_MAX_BYTES = 100_000_000


def _weight_map(source: InputFile) -> dict[str, str]:
    try:
        content = json.loads(source.peek(_MAX_BYTES))
    except (RecursionError, ValueError) as error:
        raise source.damaged(
            f"it is no checkpoint, and no JSON index of shards ({error})"
        ) from None
    shards = content.get("weight_map") if isinstance(content, dict) else None
    if not isinstance(shards, dict):
        raise ValueError(
            f"load: {source.name} is JSON with no 'weight_map', so it is no index of shards; "
            "a saved program needs jit.load or static.load"
        )
    for key, shard in shards.items():
        if not isinstance(shard, str) or not shard.isprintable() or not PurePosixPath(shard).name:
            raise source.damaged(f"the shard of {key!r} is {shard!r:.80}, which is no file name")
        # By its name alone: in Hugging Face's cache each shard is a link to another folder.
        if os.path.isabs(shard) or os.pardir in PurePosixPath(shard).parts:
            raise ValueError(
                f"load: {source.name} names the shard {shard!r}, which is outside its folder; "
                "move the shard beside the index, and name it so"
            )
    return shards


def read_shards(
    source: InputFile,
    path: str | None,
    keys: list[Any] | None,
    read: Callable[[str, list[Any]], Mapping[object, object]],
) -> dict[object, object]:
    """Loads the entries `keys` of a sharded model, and opens only the shards that hold them.

    `read(path, keys)` loads some entries of one shard.
    """
    shards: Mapping[Any, Any] = _weight_map(source)
    if path is None:
        raise ValueError(
            f"load: {source.name} is an index of shards, which lie beside it; give its path"
        )
    if keys is not None:
        shards = select(shards, keys, source.name)
    keys_by_file: dict[str, list[object]] = {}
    for key, shard in shards.items():
        keys_by_file.setdefault(os.path.join(os.path.dirname(path), shard), []).append(key)
    if missing := [file for file in keys_by_file if not os.path.isfile(file)]:
        reason = f"load: {len(missing)} of the shards of {source.name} cannot be found, such as"
        raise FileNotFoundError(errno.ENOENT, reason, missing[0])
    loaded: dict[object, object] = {}
    for file, own_keys in keys_by_file.items():
        try:
            loaded |= read(file, own_keys)
        except KeyError as error:
            raise ValueError(f"{error.args[0]}, though {source.name} says so") from None
    return {key: loaded[key] for key in shards}
