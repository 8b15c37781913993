"""Checkpoints in which each rank writes its own shards, and which load on any number of ranks.

A folder has a file of shards for each rank, named after the save, and an index. The index is
written last, and older files are removed only then, so the folder always holds a whole checkpoint.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress
from typing import Any, TypeVar

from .. import _C, _files
from .._C import Tensor
from ..autograd import no_grad
from ._groups import Group, get_rank, get_world_size, group_of
from ._mesh import along
from ._objects import all_gather_object

Result = TypeVar("Result")
Path = tuple[Any, ...]  # The keys that lead to a value in nested dicts.

_INDEX = "index.safetensors"
_SHARDS = re.compile(r"shards-[0-9a-f]{16}-\d+\.safetensors")
_UNFINISHED = re.compile(rf"\.{_SHARDS.pattern}\.\w+\.tmp")  # What a killed rank leaves.
_VERSION = 1


def _entries(state: Any, path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """Each value with its path and its dict. A dict with no tensor in it is one value."""
    for key, value in state.items():
        if isinstance(value, MutableMapping) and _has_tensor(value):
            yield from _entries(value, (*path, key))
        else:
            yield (*path, key), value, state


def _has_tensor(value: object) -> bool:
    if isinstance(value, MutableMapping):
        return any(map(_has_tensor, value.values()))
    return isinstance(value, Tensor)


def _shown(path: Path) -> str:
    return repr(".".join(map(str, path)))


def _together(caller: str, group: Group, work: Callable[[], Result]) -> list[Result]:
    """Each rank's result. If one raises, they all do, and so none waits for another."""
    outcomes: list[Any] = []
    try:
        outcome = work(), None
    except Exception as error:
        all_gather_object(outcomes, (None, f"rank {get_rank()}: {error!r}"), group)
        raise
    all_gather_object(outcomes, outcome, group)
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
    return os.fsdecode(path), group or group_of(tuple(range(get_world_size())))


def _describe(state: Any) -> dict[Path, dict[str, Any]]:
    """What this rank has of each tensor: an axis and positions along it, or with None all of it."""
    described = {}
    for path, value, _ in _entries(state):
        if isinstance(value, Tensor):
            layout = _C._get_layout(value)
            axis = None if layout is None else layout.axis
            own = layout.own_part() if layout is not None and axis is not None else range(1)
            facts = {"shape": value.shape, "dtype": value.dtype.name, "axis": axis}
            described[path] = facts | {"part": (own.start, own.stop)}
    return described


def _plan(held: list[dict[Path, dict[str, Any]]]) -> dict[Path, dict[str, Any]]:
    """For each tensor, its parts as (start, stop, writer). The first rank with one writes it."""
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


def _remove_others(folder: str) -> None:
    """Leaves only the files of the index that is there now."""
    with suppress(OSError, ValueError):
        index = os.path.join(folder, _INDEX)
        kept = _files.load(index, keys=["id"])["id"] if os.path.exists(index) else "none"
        for name in os.listdir(folder):
            is_ours = _SHARDS.fullmatch(name) or _UNFINISHED.fullmatch(name)
            if is_ours and f"-{kept}-" not in name:
                os.unlink(os.path.join(folder, name))


def save_state_dict(
    state_dict: MutableMapping[Any, Any], path: Any, process_group: Group | None = None
) -> None:
    """Writes nested dicts to a folder that all ranks share. Each writes only its own shards.

    All ranks of the group, by default all there are, must call it. A tensor that several hold
    whole, and any other value, is taken from the first. The folder keeps its old checkpoint until
    the new one is complete.
    """
    caller = "save_state_dict"
    folder, group = _checked(caller, state_dict, path, process_group)
    held = _together(caller, group, lambda: (_describe(state_dict), os.urandom(8).hex()))
    tensors, save_id = _plan([each for each, _ in held]), held[0][1]
    numbers = {key: number for number, key in enumerate(tensors)}

    def write_shards() -> None:
        own = {
            str(numbers[key]): value.local_value() if value.is_dist() else value
            for key, value, _ in _entries(state_dict)
            if isinstance(value, Tensor)
            and any(writer == group.rank for _, _, writer in tensors[key]["parts"])
        }
        if own:
            _files.save(own, _shards_in(folder, save_id, group.rank))

    def write_index() -> None:
        values = {key: x for key, x, _ in _entries(state_dict) if not isinstance(x, Tensor)}
        index = {
            "distributed_format": _VERSION,
            "id": save_id,
            "tensors": tensors,
            "values": values,
        }
        _files.save(index, os.path.join(folder, _INDEX))

    try:
        with no_grad():
            _together(caller, group, write_shards)
            _together(caller, group, write_index if group.rank == 0 else lambda: None)
    finally:
        if group.rank == 0:
            _remove_others(folder)
    _together(caller, group, lambda: None)


def _read_index(folder: str) -> dict[str, Any]:
    index = _files.load(path := os.path.join(folder, _INDEX), place="cpu")
    if not isinstance(index, dict) or not isinstance(index.get("distributed_format"), int):
        raise ValueError(f"load_state_dict: {path} was not written by save_state_dict")
    if index["distributed_format"] > _VERSION:
        raise ValueError(f"load_state_dict: {path} is from a newer gradsmith; upgrade this one")
    return index


def _read_part(folder: str, index: dict[str, Any], path: Path, number: int, like: Tensor) -> Tensor:
    """This rank's part of one tensor, from the shards that meet it."""
    facts, layout = index["tensors"][path], _C._get_layout(like)
    _check_parts(f"load_state_dict: {folder} does not have", path, facts)
    wanted = [range(size) for size in like.shape]
    if layout is not None and layout.axis is not None:
        wanted[layout.axis] = layout.own_part()
    part = _C.empty([len(each) for each in wanted], like.dtype).cpu()
    for start, stop, writer in facts["parts"]:
        region, target = list(wanted), part
        if (axis := facts["axis"]) is not None:
            own = wanted[axis]
            both = range(max(start, own.start), min(stop, own.stop))
            target = part[along(axis, range(both.start - own.start, both.stop - own.start))]
            region[axis] = range(both.start - start, both.stop - start)
        if all(region):
            file = _shards_in(folder, index["id"], writer)
            stored = _files.load(file, keys=[str(number)], place="cpu")[str(number)]
            target.set_value(stored[tuple(slice(each.start, each.stop) for each in region)])
    return part


def _read(folder: str, state: Any) -> list[tuple[Any, Any, Any]]:
    """Each dict with a key of its own and the new value."""
    index = _read_index(folder)
    numbers = {key: number for number, key in enumerate(index["tensors"])}
    found = []
    for path, value, holder in _entries(state):
        stored = index["tensors" if isinstance(value, Tensor) else "values"]
        if path not in stored:
            raise KeyError(f"load_state_dict: {folder} has no {_shown(path)}")
        if not isinstance(value, Tensor):
            found.append((holder, path[-1], stored[path]))
            continue
        shape, dtype = stored[path]["shape"], stored[path]["dtype"]
        if shape != value.shape:
            raise ValueError(
                f"load_state_dict: {_shown(path)} has shape {value.shape}, got {shape}"
            )
        if dtype != value.dtype.name:
            raise TypeError(f"load_state_dict: {_shown(path)} is {value.dtype.name}, got {dtype}")
        found.append((holder, path[-1], _read_part(folder, index, path, numbers[path], value)))
    return found


def load_state_dict(
    state_dict: MutableMapping[Any, Any], path: Any, process_group: Group | None = None
) -> None:
    """Fills the tensors of nested dicts in place, in whatever layout each has: all or none.

    Any other value is replaced in its dict. All ranks of the group must call it, and their number
    need not be that of the save. The checkpoint may have more entries than the dict.
    """
    folder, group = _checked("load_state_dict", state_dict, path, process_group)
    found: list[tuple[Any, Any, Any]] = []
    with no_grad():
        _together("load_state_dict", group, lambda: found.extend(_read(folder, state_dict)))
        for holder, key, value in found:
            if isinstance(target := holder[key], Tensor):
                (target.local_value() if target.is_dist() else target).set_value(value)
            else:
                holder[key] = value
