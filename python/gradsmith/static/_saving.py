"""Saving and restoring the persistent variables of a program."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from .. import _C, _files
from .._C import Tensor
from .._place import CPU, Place, from_device
from ..optimizer.lr import LRScheduler
from ._executor import Executor, new_tensor
from ._program import Program
from ._scope import global_scope


def _checked_program(caller: str, program: object) -> Program:
    if not isinstance(program, Program):
        raise TypeError(f"{caller}: 'program' must be a Program, got {type(program).__name__}")
    return program


def _schedules(program: Program) -> dict[str, LRScheduler]:
    rates = {
        name: optimizer._learning_rate for name, optimizer in program._optimizers_by_rate.items()
    }
    return {name: each for name, each in rates.items() if isinstance(each, LRScheduler)}


def _names_in(caller: str, var_list: Iterable[Tensor | str] | None) -> list[str] | None:
    if var_list is None:
        return None
    if not isinstance(var_list, list | tuple | set) or not all(
        isinstance(each, Tensor | str) for each in var_list
    ):
        raise TypeError(f"{caller}: 'var_list' must be a list of variables or their names")
    return [each if isinstance(each, str) else each.name for each in var_list]


def save(program: Program, model_path: Any, protocol: int = 4) -> None:
    """Writes the program to PATH.json, and its variables in the global scope to PATH.safetensors.

    The state of its learning rate's schedule goes along. `protocol` has no effect.
    """
    from .._files.bundle import checked_prefix, write_bundle
    from .._files.structure import Encoder

    prefix = checked_prefix("static.save", model_path)
    state = _checked_program("static.save", program).state_dict()
    for name, optimizer in program._optimizers_by_rate.items():
        _C._unrecorded(partial(state[name].fill_, optimizer.get_lr()))
    schedules = {name: each.state_dict() for name, each in _schedules(program).items()}
    content = program._as_json() | {"schedules": Encoder(schedules).text}
    _C._unrecorded(lambda: write_bundle(prefix, content, state))


def _read(caller: str, model_path: Any) -> tuple[dict[str, Any], Any]:
    """Reads the saved tensors by name, and the states of the learning rate schedules."""
    from .._files.bundle import checked_prefix, explain_invalid_content, read_bundle
    from .._files.structure import decode

    prefix = checked_prefix(caller, model_path)
    for suffix in (".safetensors", ".pdparams", ".pdopt", ".pdmodel", ".json"):
        prefix = prefix.removesuffix(suffix) if not os.path.exists(f"{prefix}.json") else prefix
    paddle_files = [
        path for kind in ("pdparams", "pdopt") if os.path.exists(path := f"{prefix}.{kind}")
    ]
    if paddle_files and not os.path.exists(f"{prefix}.safetensors"):
        return {
            k: v for path in paddle_files for k, v in _files.load(path, place="cpu").items()
        }, {}
    content, tensors = read_bundle(caller, prefix, CPU)
    with explain_invalid_content(caller, f"{prefix}.json"):
        if "methods" in content:
            return {
                x["name"] or x["keys"][0]: tensors[x["keys"][0]] for x in content["tensors"]
            }, {}
        return tensors, decode(content["schedules"], {}, f"{prefix}.json")


def _restore(program: Program, state: Mapping[str, Any], place: Place) -> None:
    """Sets each variable of the program that has a value in `state`: all or none."""
    scope, contents = global_scope(), program._contents()
    known = {each.name: each for each in contents.state if each.name in state}
    made = {
        name: new_tensor(each, contents, scope, place)
        for name, each in known.items()
        if name not in scope._tensors
    }
    program._load(made, {name: state[name] for name in known}, scope)


def load(
    program: Program,
    model_path: Any,
    executor: Executor | None = None,
    var_list: Iterable[Tensor | str] | None = None,
) -> None:
    """Gives the program's variables, or those in `var_list`, their saved values: all or none.

    It reads what `static.save` wrote, or Paddle's PATH.pdparams and PATH.pdopt.
    """
    known = [each.name for each in _checked_program("static.load", program)._contents().state]
    if not isinstance(executor, Executor | None):
        raise TypeError(f"static.load: 'executor' must be an Executor, got {executor!r}")
    names = known if var_list is None else _names_in("static.load", var_list) or []
    state, schedules = _C._unrecorded(lambda: _read("static.load", model_path))
    state = _C._unrecorded(lambda: program._adapt_paddle_state(state))
    if var_list is None:  # Paddle has none of these for a schedule.
        names = [name for name in names if name in state or name not in _schedules(program)]
    for lacking, holder in ((known, "the program"), (state, f"{model_path}")):
        if missing := [name for name in names if name not in lacking]:
            raise ValueError(
                f"static.load: {holder} has no {missing}; names count the layers made before, "
                "unless utils.unique_name.guard() starts the count again"
            )
    place = (executor or Executor()).get_place()
    _C._unrecorded(lambda: _restore(program, {name: state[name] for name in names}, place))
    for name, schedule in _schedules(program).items():
        if name in names and name in schedules:
            schedule.set_state_dict(schedules[name])


def load_program_state(
    model_path: Any, var_list: Iterable[Tensor | str] | None = None
) -> dict[str, Any]:
    """The saved variables, or those in `var_list`, as arrays by name."""
    names = _names_in("load_program_state", var_list)
    state = _C._unrecorded(lambda: _read("load_program_state", model_path))[0]
    if missing := [name for name in names or () if name not in state]:
        raise ValueError(f"load_program_state: {model_path} has no {missing}")
    chosen = {name: state.pop(name) for name in (list(state) if names is None else names)}
    return {name: each.numpy() for name, each in chosen.items() if isinstance(each, Tensor)}


def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Copies in arrays or tensors of the right shapes and dtypes: all or none.

    It raises if the program has none of the names. It warns of one that the scope lacks too.
    """
    contents = _checked_program("set_program_state", program)._contents()
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"set_program_state: takes a dict, got {type(state_dict).__name__}")
    place = from_device(_C._get_device())
    own = [each.name for each in contents.state]
    if state_dict and not state_dict.keys() & own:
        raise ValueError(
            f"set_program_state: none of the names, such as {next(iter(state_dict))!r}, is among "
            f"the program's, such as {own[:1]}; build it under utils.unique_name.guard()"
        )
    known = {*own, *global_scope()._tensors}
    if unknown := [name for name in state_dict if name not in known]:
        warnings.warn(f"set_program_state: the program has no {unknown}", stacklevel=2)
    _C._unrecorded(lambda: _restore(program, program._adapt_paddle_state(state_dict), place))
