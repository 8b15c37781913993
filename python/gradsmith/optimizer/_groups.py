"""Reading an optimizer's `parameters`: tensors, or groups of them with settings of their own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Set
from typing import Any, NamedTuple, TypeAlias

from .._argument_checks import checked_flag, checked_number
from .._C import Tensor
from .._hints.training import GROUP_KEYS
from ..nn._clip import GradientClip
from ..regularizer import L1Decay, L2Decay

Parameters: TypeAlias = Iterable[Tensor] | Iterable[Mapping[str, Any]] | None
WeightDecay: TypeAlias = float | L1Decay | L2Decay | None
Check: TypeAlias = Callable[[object, str, Any], Any]


def checked_decay(owner: object, name: str, value: object) -> L1Decay | L2Decay | None:
    if value is None or isinstance(value, L1Decay | L2Decay):
        return value
    return L2Decay(checked_number(owner, name, value))


def _checked_clip(owner: object, name: str, value: object) -> GradientClip | None:
    if value is None or isinstance(value, GradientClip):
        return value
    raise TypeError(
        f"{type(owner).__name__}: '{name}' must be an nn.ClipGradByValue, ClipGradByNorm or "
        f"ClipGradByGlobalNorm, got {type(value).__name__}"
    )


def checked_below_one(owner: object, name: str, value: object) -> float:
    return checked_number(owner, name, value, below=1)


def checked_unsupported(owner: object, name: str, value: object) -> bool:
    if checked_flag(owner, name, value):
        raise ValueError(f"{type(owner).__name__}: '{name}' is not supported, and must be False")
    return False


COMMON_CHECKS: dict[str, Check] = {
    "learning_rate": checked_number,
    "weight_decay": checked_decay,
    "grad_clip": _checked_clip,
}


class Group(NamedTuple):
    parameters: list[Tensor]
    settings: dict[str, Any]  # Checked, and with the optimizer's own where the group has none.
    own: Collection[str]  # The settings that the group itself has.


def _checked_tensors(prefix: str, listed: list[Any]) -> list[Tensor]:
    for index, each in enumerate(listed):
        if not isinstance(each, Tensor):
            raise TypeError(f"{prefix} parameter {index} is {type(each).__name__}, not a tensor")
        if not each.is_leaf:
            raise ValueError(f"{prefix} parameter {index} is the result of an op, not a leaf")
    return list({id(each): each for each in listed}.values())


def _listed(prefix: str, name: str, value: object) -> list[Any]:
    # A set's order changes between runs, and saved state goes by position.
    if isinstance(value, Tensor | Mapping | Set) or not isinstance(value, Iterable):
        raise TypeError(
            f"{prefix} '{name}' must be a list of tensors, got a {type(value).__name__}"
        )
    return list(value)


def read_groups(
    owner: object,
    parameters: Parameters,
    given: Mapping[str, Any],
    checks: Mapping[str, Check],
    *,
    may_be_empty: bool = False,
) -> list[Group]:
    name = type(owner).__name__
    defaults = {key: checks[key](owner, key, value) for key, value in given.items()}
    listed = [] if parameters is None else _listed(f"{name}:", "parameters", parameters)
    groups: list[Group] = []
    if not any(isinstance(each, Mapping) for each in listed):
        groups.append(Group(_checked_tensors(f"{name}:", listed), defaults, ()))
        listed = []
    seen: set[int] = set()
    for index, group in enumerate(listed):
        prefix = f"{name}: in parameter group {index},"
        if not isinstance(group, Mapping):
            raise TypeError(f"{name}: 'parameters' mixes groups with a {type(group).__name__}")
        if "params" not in group:
            raise ValueError(f"{prefix} the key 'params' is missing")
        keys = [key for key in group if key not in ("params", "name")]
        if unknown := [key for key in keys if key not in checks]:
            hints = "".join(f"; for '{k}', {GROUP_KEYS[k]}" for k in unknown if k in GROUP_KEYS)
            raise ValueError(f"{prefix} the keys {unknown} are not among {list(checks)}{hints}")
        held = group["params"]
        held = [held] if isinstance(held, Tensor) else _listed(prefix, "params", held)
        tensors = _checked_tensors(prefix, held)
        if not seen.isdisjoint(map(id, tensors)):
            raise ValueError(f"{prefix} a parameter is also in an earlier group")
        seen.update(map(id, tensors))
        own = {key: checks[key](owner, key, group[key]) for key in keys}
        groups.append(Group(tensors, defaults | own, keys))
    if not may_be_empty and not any(group.parameters for group in groups):
        raise ValueError(f"{name}: needs parameters, as in parameters=model.parameters()")
    return groups
