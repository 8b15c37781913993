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
    """Writes a program, with the values that its variables have in the global scope.

    It also writes the state of the program's learning rate schedules. The startup program must have
    run.

    Args:
        program: The main program.
        model_path: The prefix of the two files: `PATH.json` gets the program, and
            `PATH.safetensors` the values. Older files are replaced atomically.
        protocol: Has no effect. It is accepted as in Paddle.

    Examples:
        >>> import tempfile
        >>> from gradsmith import static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     scale = static.create_global_var([2], 1.5, "float32", name="scale")
        >>> with static.scope_guard(static.Scope()), tempfile.TemporaryDirectory() as folder:
        ...     _ = static.Executor().run(startup)
        ...     static.save(main, f"{folder}/model")
        ...     static.load_program_state(f"{folder}/model")
        {'scale': array([1.5, 1.5], dtype=float32)}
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
    """Restores a program's variables in the global scope, and its learning rate schedules.

    The startup program need not have run. Variables are matched by name, so build the program under
    `utils.unique_name.guard()` each time. If one is missing or does not fit, none is restored.

    Args:
        program: The program whose variables to restore.
        model_path: The prefix that `static.save` was given, or that of Paddle's `PATH.pdparams` and
            `PATH.pdopt`.
        executor: The executor whose device gets the variables that the scope does not have yet. By
            default they go to the device from `set_device`.
        var_list: The variables to restore, or their names. By default they are all.

    Examples:
        >>> import tempfile
        >>> from gradsmith import static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     scale = static.create_global_var([2], 1.5, "float32", name="scale")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with static.scope_guard(static.Scope()):
        ...         _ = static.Executor().run(startup)
        ...         static.save(main, f"{folder}/model")
        ...     with static.scope_guard(static.Scope()):  # This scope starts empty.
        ...         static.load(main, f"{folder}/model")
        ...         main.state_dict()["scale"].tolist()
        [1.5, 1.5]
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
    """Reads the values of saved variables, without a program to restore them to.

    Args:
        model_path: The prefix that `static.save` was given, or that of Paddle's `PATH.pdparams` and
            `PATH.pdopt`.
        var_list: The variables to return, or their names. By default they are all.

    Returns:
        A dict of NumPy arrays by name, which `set_program_state` takes.

    Examples:
        >>> import tempfile
        >>> from gradsmith import static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     weight = static.create_parameter([3, 2], "float32", name="weight")
        >>> with static.scope_guard(static.Scope()), tempfile.TemporaryDirectory() as folder:
        ...     _ = static.Executor().run(startup)
        ...     static.save(main, f"{folder}/model")
        ...     state = static.load_program_state(f"{folder}/model")
        >>> {name: array.shape for name, array in state.items()}
        {'weight': (3, 2)}
    """
    names = _names_in("load_program_state", var_list)
    state = _C._unrecorded(lambda: _read("load_program_state", model_path))[0]
    if missing := [name for name in names or () if name not in state]:
        raise ValueError(f"load_program_state: {model_path} has no {missing}")
    chosen = {name: state.pop(name) for name in (list(state) if names is None else names)}
    return {name: each.numpy() for name, each in chosen.items() if isinstance(each, Tensor)}


def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Copies values into a program's variables in the global scope.

    If a shape or a dtype does not fit, it raises an error and nothing has changed.

    Args:
        program: The program whose variables to set. Its startup program need not have run.
        state_dict: Arrays or tensors by name. It is an error if the program has none of the names.
            A name that neither the program nor the scope has is skipped with a warning.

    Examples:
        >>> import numpy as np
        >>> from gradsmith import static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     total = static.create_parameter([2], "float32", name="weight").sum()
        >>> with static.scope_guard(static.Scope()):
        ...     static.set_program_state(main, {"weight": np.float32([1, 2])})
        ...     static.Executor().run(main, fetch_list=[total])[0].item()
        3.0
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
