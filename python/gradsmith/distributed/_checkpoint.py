"""Checkpoints in which each rank writes its own shards, and which load on any number of ranks.

A folder has a file of shards for each rank, named after the save, and an index. The index is
written last, and older files are removed only then, so the folder always holds a whole checkpoint.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any, TypeVar

from .. import _C, _files
from .._C import Tensor
from .._hints import explain_arguments
from .._nesting import Path, flatten_with_paths, leaves_of, replace_at, walk
from ..autograd import no_grad
from ..nn._state_dict.keys import matching_keys
from ..optimizer._names import NAMES
from ..optimizer._state import OPTIONAL_KEYS
from ._buffers import allocate
from ._groups import Group, channel_of, get_rank, get_world_size, group_of, member_channel
from ._mesh import DistributedLayout, along
from ._objects import gather_objects
from ._operands import ADVICE
from ._resharding import attach_layout

Result = TypeVar("Result")

_INDEX = "index.safetensors"
_SHARDS = re.compile(r"shards-[0-9a-f]{16}-\d+\.safetensors")
_UNFINISHED = re.compile(rf"\.{_SHARDS.pattern}\.\w+\.tmp")  # What a killed rank leaves.
_VERSION = 1
_BATCH = 64 << 20  # The bytes of shards that are read together, since each read parses a header.


def _shown(path: Path) -> str:
    return repr(".".join(map(str, path)))


def _is_container(value: object) -> bool:
    return isinstance(value, MutableMapping | list | tuple)


def _holds_tensor(value: object) -> bool:
    leaves = leaves_of(value, _is_container) if _is_container(value) else ()
    return any(isinstance(each, Tensor) for each in leaves)


def _entries(state: object) -> dict[Path, Any]:
    """The values of a state by their paths. A container with no tensor in it is one value."""
    return flatten_with_paths(state, lambda value: value is state or _holds_tensor(value))


def _sequences(state: object) -> dict[Path, dict[str, Any]]:
    """The length and the type of each list or tuple that holds a tensor, by its path."""
    return {
        path: {"length": len(value), "is_tuple": isinstance(value, tuple)}
        for path, value in walk(state, _holds_tensor)
        if isinstance(value, list | tuple) and _holds_tensor(value)
    }


def _run_on_all_ranks(caller: str, group: Group, work: Callable[[], Result]) -> list[Result]:
    """Runs `work` on every rank and gathers the results. If one rank raises, they all do."""
    outcomes: list[Any] = []
    try:
        outcome = work(), None
    except Exception as error:
        gather_objects(caller, outcomes, (None, f"rank {get_rank()}: {error!r}"), group)
        raise
    gather_objects(caller, outcomes, outcome, group)
    if failure := next((error for _, error in outcomes if error is not None), None):
        raise RuntimeError(f"{caller} failed on {failure}")
    return [result for result, _ in outcomes]


def _checked(caller: str, state: object, path: Any, group: Group | None) -> tuple[str, Group]:
    if not isinstance(state, MutableMapping):
        raise TypeError(f"{caller}: takes a dict, got {type(state).__name__}")
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"{caller}: 'path' must be a path, got {type(path).__name__}")
    if not isinstance(group, Group | None):
        raise TypeError(f"{caller}: 'process_group' must be a Group, got {type(group).__name__}")
    return os.fsdecode(path), group or group_of(tuple(range(get_world_size())), caller)


def _describe(own: dict[Path, Any]) -> dict[Path, dict[str, Any]]:
    """Describes each tensor and this rank's part of it. The axis is None for a whole tensor."""
    described = {}
    for path, value in own.items():
        if isinstance(value, Tensor):
            layout = _C._get_layout(value)
            axis = None if layout is None else layout.axis
            part = layout.own_part() if layout is not None and axis is not None else range(1)
            facts = {"shape": value.shape, "dtype": value.dtype.name, "axis": axis}
            described[path] = facts | {"part": (part.start, part.stop)}
    return described


def _check_origins(origins: Sequence[dict[Path, tuple[object, str]]]) -> None:
    """Raises if the ranks hold shards of different tensors under one path."""
    known: dict[tuple[Path, object], str] = {}
    for own in origins:
        for path, (mesh, origin) in own.items():
            if known.setdefault((path, mesh), origin) != origin:
                raise ValueError(
                    f"save_state_dict: the ranks have different tensors as {_shown(path)}; {ADVICE}"
                )


def _plan(held: list[dict[Path, dict[str, Any]]]) -> dict[Path, dict[str, Any]]:
    """Lists each tensor's shards as (start, stop, writer).

    The first rank with a shard writes it.
    """
    tensors: dict[Path, dict[str, Any]] = {}
    for writer, described in enumerate(held):
        for path, facts in described.items():
            start, stop = facts.pop("part")
            known = tensors.setdefault(path, facts | {"parts": []})
            if any(known[key] != value for key, value in facts.items()):
                raise ValueError(f"save_state_dict: the ranks disagree on {_shown(path)}")
            if stop > start and all(each[:2] != (start, stop) for each in known["parts"]):
                known["parts"].append((start, stop, writer))
    for path, facts in tensors.items():
        _check_parts("save_state_dict: the group does not hold", path, facts)
    return tensors


def _check_parts(complaint: str, path: Path, facts: dict[str, Any]) -> None:
    size = 1 if facts["axis"] is None else facts["shape"][facts["axis"]]
    parts = sorted(facts["parts"])
    if [0, *(stop for _, stop, _ in parts)] != [*(start for start, _, _ in parts), size]:
        raise ValueError(f"{complaint} each part of {_shown(path)} once")


def _shards_in(folder: str, save_id: str, writer: int) -> str:
    return os.path.join(folder, f"shards-{save_id}-{writer}.safetensors")


def _check_visible(folder: str, save_id: str, tensors: dict[Path, Any], group: Group) -> None:
    """Raises unless this rank sees every rank's file of shards.

    Otherwise the new index would replace a good checkpoint with one that cannot be loaded.
    """
    for writer in sorted({each for facts in tensors.values() for _, _, each in facts["parts"]}):
        if not os.path.exists(_shards_in(folder, save_id, writer)):
            raise ValueError(
                f"save_state_dict: the shards of rank {group.ranks[writer]} are not in {folder}; "
                "'path' must be one folder that all ranks see"
            )


def _remove_others(folder: str) -> None:
    """Deletes the files of shards that do not belong to the folder's current index."""
    with suppress(OSError, ValueError):
        index = os.path.join(folder, _INDEX)
        kept = _files.load(index, keys=["id"])["id"] if os.path.exists(index) else "none"
        for name in os.listdir(folder):
            is_ours = _SHARDS.fullmatch(name) or _UNFINISHED.fullmatch(name)
            if is_ours and f"-{kept}-" not in name:
                os.unlink(os.path.join(folder, name))


@explain_arguments("sharded checkpoint")
def save_state_dict(
    state_dict: MutableMapping[Any, Any], path: Any, process_group: Group | None = None
) -> None:
    """Writes a sharded checkpoint to a folder, with each rank writing its own shards.

    It corresponds to PyTorch's `distributed.checkpoint.save`. All ranks of the group must call it.
    A value that several ranks hold whole is taken from the first of them. The folder keeps its old
    checkpoint until the new one is complete, even if a rank is killed.

    Args:
        state_dict: A dict with any nesting of dicts, lists and tuples. It may hold distributed
            tensors, and anything that `gradsmith.save` stores.
        path: A folder that all ranks see. It is created if it is missing.
        process_group: The ranks that take part. By default they are all ranks of the job.

    Examples:
        >>> import tempfile
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> model, state = gs.nn.Linear(2, 3), {"epoch": None}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     shared = [folder]
        ...     dist.broadcast_object_list(shared, src=0)  # All ranks use the folder of rank 0.
        ...     dist.save_state_dict({"model": model.state_dict(), "epoch": 3}, shared[0])
        ...     dist.load_state_dict(state, shared[0])
        >>> state
        {'epoch': 3}
    """
    caller = "save_state_dict"
    folder, group = _checked(caller, state_dict, path, process_group)
    if channel_of(caller, group) is None:
        return
    own: dict[Path, Any] = {}

    def describe() -> tuple[Any, ...]:
        own.update(_entries(state_dict))
        origins = {
            path: (layout.mesh, layout.origin)
            for path, value in own.items()
            if isinstance(value, Tensor) and (layout := _C._get_layout(value)) is not None
        }
        return _describe(own), origins, list(own), _sequences(state_dict), os.urandom(8).hex()

    held, origins, paths, lists, ids = zip(*_run_on_all_ranks(caller, group, describe), strict=True)
    _check_origins(origins)
    tensors, save_id = _plan(list(held)), ids[0]
    numbers = {key: number for number, key in enumerate(tensors)}
    values = {key: each for key, each in own.items() if not isinstance(each, Tensor)}

    def write_shards() -> dict[Path, Any]:
        """Returns the other values that no earlier rank has, for the first to write."""
        shards = {
            str(numbers[key]): value.local_value() if value.is_dist() else value
            for key, value in own.items()
            if isinstance(value, Tensor)
            and any(writer == group.rank for _, _, writer in tensors[key]["parts"])
        }
        if shards:
            _files.save(shards, _shards_in(folder, save_id, group.rank))
        taken = set().union(*paths[: max(group.rank, 1)])
        return {key: each for key, each in values.items() if key not in taken}

    def write_index() -> None:
        _check_visible(folder, save_id, tensors, group)
        index = {
            "distributed_format": _VERSION,
            "id": save_id,
            "tensors": tensors,
            "values": values,
            "sequences": {key: facts for each in lists[::-1] for key, facts in each.items()},
        }
        _files.save(index, os.path.join(folder, _INDEX))

    try:
        with no_grad():
            for others in _run_on_all_ranks(caller, group, write_shards):
                values.update(others)
            _run_on_all_ranks(caller, group, write_index if group.rank == 0 else lambda: None)
    finally:
        if group.rank == 0:
            _remove_others(folder)
    _run_on_all_ranks(caller, group, lambda: None)


def _read_index(folder: str) -> dict[str, Any]:
    from .._files.missing import missing_file_error

    try:
        index = _files.load(path := os.path.join(folder, _INDEX), place="cpu")
    except (FileNotFoundError, NotADirectoryError):
        advice = "give the folder that save_state_dict wrote"
        raise missing_file_error(
            "load_state_dict: the path", folder, suffix=os.sep + _INDEX, advice=advice
        ) from None
    if not isinstance(index, dict) or not isinstance(index.get("distributed_format"), int):
        raise ValueError(f"load_state_dict: {path} was not written by save_state_dict")
    if index["distributed_format"] > _VERSION:
        raise ValueError(f"load_state_dict: {path} is from a newer gradsmith; upgrade this one")
    return index


def _keys_by_dict(paths: Iterable[Path]) -> dict[Path, dict[Any, None]]:
    keys: dict[Path, dict[Any, None]] = {}
    for path in paths:
        keys.setdefault(path[:-1], {})[path[-1]] = None
    return keys


class _Reader:
    """Reads the checkpoint in a folder, without changing any tensor of the caller's."""

    def __init__(self, folder: str) -> None:
        index = _read_index(folder)
        self._folder, self.id = folder, index["id"]
        self._tensors, self._values = index["tensors"], index["values"]
        self._sequences = index.get("sequences", {})
        self._numbers = {key: str(number) for number, key in enumerate(self._tensors)}
        # For each writer, the shards still to be read, each with a region and where that goes.
        self._queues: dict[int, list[tuple[str, tuple[slice, ...], Tensor]]] = {}
        self._queued_bytes = 0

    def _lacks(self, path: Path) -> KeyError:
        return KeyError(f"load_state_dict: {self._folder} has no {_shown(path)}")

    def _part(self, path: Path, layout: DistributedLayout | None) -> Tensor:
        """Allocates this rank's part of a tensor, and queues its reads for `flush`."""
        facts, name = self._tensors[path], self._numbers[path]
        _check_parts(f"load_state_dict: {self._folder} does not have", path, facts)
        wanted = [range(size) for size in facts["shape"]]
        if layout is not None and layout.axis is not None:
            wanted[layout.axis] = layout.own_part()
        part = allocate([len(each) for each in wanted], facts["dtype"])
        for start, stop, writer in facts["parts"]:
            region, target = list(wanted), part
            if (axis := facts["axis"]) is not None:
                own = wanted[axis]
                both = range(max(start, own.start), min(stop, own.stop))
                target = part[along(axis, range(both.start - own.start, both.stop - own.start))]
                region[axis] = range(both.start - start, both.stop - start)
            if all(region):
                index = tuple(slice(each.start, each.stop) for each in region)
                self._queues.setdefault(writer, []).append((name, index, target))
                self._queued_bytes += math.prod(facts["shape"]) * part.itemsize
                if self._queued_bytes > _BATCH:
                    self.flush()
        return part

    def flush(self) -> None:
        for writer, queue in self._queues.items():
            file = _shards_in(self._folder, self.id, writer)
            stored = _files.load(file, keys=[name for name, _, _ in queue], place="cpu")
            for name, index, target in queue:
                target.set_value(stored[name][index])
        self._queues, self._queued_bytes = {}, 0

    def stored_paths(self, paths: Iterable[Path]) -> dict[Path, Path]:
        """Maps paths to stored paths, ignoring the `_layers.` that `DataParallel` adds."""
        own, stored = _keys_by_dict(paths), _keys_by_dict(self._tensors)
        return {
            (*at, key): (*at, found)
            for at, keys in own.items()
            for key, found in matching_keys(keys, stored.get(at, {})).items()
        }

    def part_for(self, path: Path, target: Tensor) -> Tensor:
        if path not in self._tensors:
            raise self._lacks(path)
        shape, dtype = self._tensors[path]["shape"], self._tensors[path]["dtype"]
        prefix = f"load_state_dict: {_shown(path)}"
        if shape != target.shape:
            raise ValueError(f"{prefix} has shape {target.shape}, got {shape}")
        if dtype != target.dtype.name:
            raise TypeError(f"{prefix} is {target.dtype.name}, got {dtype}")
        try:
            _C._check_write("load_state_dict", target)
        except (RuntimeError, ValueError) as error:
            raise type(error)(f"{error}, at {_shown(path)}") from None
        return self._part(path, _C._get_layout(target))

    def whole(self, path: Path) -> Any:
        """Returns everything that was saved at or below a path, with plain tensors."""
        if path in self._values:
            return self._values[path]
        if path in self._tensors:
            return self._part(path, None)
        if (facts := self._sequences.get(path)) is not None:
            items = [self.whole((*path, position)) for position in range(facts["length"])]
            return tuple(items) if facts["is_tuple"] else items
        below = [each for each in (*self._tensors, *self._values) if each[: len(path)] == path]
        if not below:
            raise self._lacks(path)
        return {key: self.whole((*path, key)) for key in dict.fromkeys(x[len(path)] for x in below)}

    def has_value(self, path: Path) -> bool:
        return path in self._values

    def check_length(self, path: Path, length: int) -> None:
        if (stored := self._sequences.get(path, {}).get("length", length)) != length:
            raise ValueError(f"load_state_dict: {_shown(path)} has length {length}, got {stored}")


def _optional_paths(state: object) -> list[Path]:
    """Returns the paths of the optimizer keys that are loaded whenever the checkpoint has them."""
    return [(*at[:-1], key) for at in _entries(state) if at[-1] == NAMES for key in OPTIONAL_KEYS]


def _read(
    reader: _Reader, state: object
) -> tuple[list[tuple[Path, Tensor, Tensor]], dict[Path, Any]]:
    """Returns (path, tensor, new part) for each tensor of the state, and the other new values."""
    values = {}
    for path, facts in _sequences(state).items():
        reader.check_length(path, facts["length"])
    loads = []
    wanted = _entries(state)
    for path in _optional_paths(state):
        wanted.pop(path, None)
        if reader.has_value(path):
            wanted[path] = None
    stored = reader.stored_paths(at for at, value in wanted.items() if isinstance(value, Tensor))
    for path, value in wanted.items():
        if isinstance(value, Tensor):
            loads.append((path, value, reader.part_for(stored.get(path, path), value)))
        else:
            values[path] = reader.whole(path)
    reader.flush()
    parts: dict[int, tuple[Path, Tensor, Tensor]] = {}
    for path, value, part in loads:
        first_path, _, first = parts.setdefault(id(value), (path, value, part))
        if first is not part and first.numpy().tobytes() != part.numpy().tobytes():
            raise ValueError(
                f"load_state_dict: {_shown(first_path)} and {_shown(path)} are one tied tensor, "
                "but were saved with different values"
            )
    return list(parts.values()), values


@explain_arguments("sharded checkpoint")
def load_state_dict(
    state_dict: MutableMapping[Any, Any], path: Any, process_group: Group | None = None
) -> None:
    """Reads a checkpoint of `save_state_dict` into the tensors of a dict, in place.

    It corresponds to PyTorch's `distributed.checkpoint.load`. All ranks of the group must call it,
    and their number may differ from that of the save. If a key is missing, or a shape or a dtype
    differs, all ranks raise an error and nothing has changed.

    Args:
        state_dict: A dict that is nested like the saved one, though it may have fewer keys. Each
            tensor is overwritten, and keeps its own placement. A value with no tensor in it, such
            as None, is replaced by whatever was saved under its key.
        path: The folder of the checkpoint, which all ranks must see.
        process_group: The ranks that take part. By default they are all ranks of the job.

    Examples:
        >>> import tempfile
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> mesh = dist.ProcessMesh(range(dist.get_world_size()))
        >>> sharded = dist.shard_tensor(gs.arange(4.0), mesh, [dist.Shard(0)])
        >>> plain = gs.zeros([4])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     shared = [folder]
        ...     dist.broadcast_object_list(shared, src=0)  # All ranks use the folder of rank 0.
        ...     dist.save_state_dict({"w": sharded}, shared[0])
        ...     dist.load_state_dict({"w": plain}, shared[0])
        >>> plain.tolist()  # Every rank has read all of the shards.
        [0.0, 1.0, 2.0, 3.0]
    """
    caller = "load_state_dict"
    folder, group = _checked(caller, state_dict, path, process_group)
    member_channel(caller, group)
    found = []

    def read() -> str | None:
        """The id of the save, if this rank's tensors and the others' are parts of one."""
        found.append(_read(reader := _Reader(folder), state_dict))
        return str(reader.id) if any(target.is_dist() for _, target, _ in found[0][0]) else None

    with no_grad():
        ids = _run_on_all_ranks(caller, group, read)
        if len(set(ids) - {None}) > 1:
            raise ValueError(
                f"{caller}: the ranks have read different checkpoints; 'path' must be one folder "
                "that all ranks see"
            )
        parts, values = found[0]
        for key, target, part in parts:
            if (layout := _C._get_layout(target)) is None:
                target.set_value(part)
            else:
                target.local_value().set_value(part)
                attach_layout(target, layout.with_origin(caller, f"{ids[group.rank]} {key}"))
    for at in _optional_paths(state_dict):
        holder = reduce(getitem, at[:-1], state_dict)
        if at in values:
            holder[at[-1]] = values[at]
        else:
            holder.pop(at[-1], None)
    for at, value in values.items():
        replace_at(state_dict, at, value)
