"""A program and its variables."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from .. import _C, _dtype
from .._C import Tensor
from .._files.text_readers import TEXT_READERS
from .._modes.context import InterceptorMode
from ..autograd import no_grad
from ..nn._parameter import Parameter
from ..nn._state_dict.loading import load_state
from ..optimizer import Optimizer
from ._call_stack import call_as_outermost
from ._scope import Scope, checked_scope, global_scope
from ._spec import InputSpec

# The ids of the tensors whose initializers are being recorded, which does not count as a use.
being_initialized: set[int] = set()


class VariableInfo(NamedTuple):
    name: str
    slot: int
    dtype: _dtype.dtype
    shape: list[int]
    stop_gradient: bool


class Contents:
    """A program as it stands at one moment."""

    def __init__(self, core: _C._Program, parameters: set[str], own: dict[str, Tensor]) -> None:
        inputs, state, self.op_names = _C._describe_program(core)
        self.core, self.parameters = core, parameters
        self.differentiates = not {"backward", "grad"}.isdisjoint(self.op_names)
        self.own = own  # The tensors that the state was recorded on, unless it was loaded.
        self.inputs = [VariableInfo(*each) for each in inputs]
        self.state = [VariableInfo(*each) for each in state]
        # What an executor has made of it, for each choice of inputs and outputs.
        self.runs: dict[object, _C._Program] = {}


class Program:
    """A graph of ops, kept as a list of instructions, with its inputs and persistent variables.

    A new program is empty. Add ops to it under `program_guard`, run it with an `Executor`, and
    `print` it to see its instructions. The persistent variables are its parameters, buffers and
    optimizer state, whose values are in a `Scope`.

    Examples:
        >>> from gradsmith import static
        >>> main = static.Program()
        >>> with static.program_guard(main):
        ...     y = static.data("x", [None, 2]).exp()
        >>> print(main)
        input x: float32[?, 2]
        %1 = exp(x)
    """

    def __init__(self) -> None:
        self._recorder: _C._Mode | None = _C._make_recorder("declare")
        self._cached: tuple[int, Contents] | None = None
        self._slots: dict[str, int] = {}  # The slots of the named variables.
        self._named_variables: list[Tensor] = []  # Kept alive for their names.
        self._optimizers_by_rate: dict[str, Optimizer] = {}  # By the name of the rate variable.
        self._initialized_names: dict[str, None] = {}  # The variables that it initializes.
        self._initialized_tensors: dict[str, Tensor] = {}  # Their tensors, unless it was loaded.
        self._pending_initializers: dict[int, Tensor] = {}  # By id, those still to be recorded.

    @classmethod
    def _from_core(cls, core: _C._Program, parameters: set[str] | None = None) -> Program:
        program = cls()
        contents = Contents(core, parameters or set(), {})
        if parameters is None:
            contents.parameters = {each.name for each in contents.state if not each.stop_gradient}
        program._recorder, program._cached = None, (0, contents)
        return program

    def _add_initializer(self, tensor: Tensor) -> None:
        if self._recorder is not None and self._initialized_tensors.get(tensor.name) is not tensor:
            self._pending_initializers[id(tensor)] = tensor

    def _record_initializers(self, recorder: _C._Mode) -> None:
        """Adds the ops that initialize the pending variables.

        This happens as late as possible, so that it includes values set after a layer was made.
        """
        waiting, self._pending_initializers = self._pending_initializers, {}
        for tensor in waiting.values():
            first = Tensor(tensor)
            # A name is one variable, whichever program has it, and the last initial value counts.
            tensor = self._initialized_tensors.setdefault(tensor.name, tensor)
            if (tensor.shape, tensor.dtype) != (first.shape, first.dtype):
                raise ValueError(
                    f"the startup program has two variables {tensor.name!r} that differ in shape "
                    "or dtype; give each model a startup program of its own"
                )
            self._initialized_names[tensor.name] = None
            is_zero = not first.numpy().tobytes().strip(b"\0")
            being_initialized.add(id(tensor))
            try:
                with InterceptorMode(recorder), no_grad():
                    tensor.fill_(0) if is_zero else tensor.copy_(first)
            finally:
                being_initialized.discard(id(tensor))

    def _contents(self) -> Contents:
        if (recorder := self._recorder) is not None:
            if self._pending_initializers:
                _C._unrecorded(
                    lambda: call_as_outermost(partial(self._record_initializers, recorder))
                )
            length = _C._recorded_length(recorder)
            if self._cached is None or self._cached[0] != length:
                state = list(_C._recorded_tensors(recorder, False)[1].values())
                names = [each.name for each in state]
                if len(own := dict(zip(names, state, strict=True))) < len(state):
                    twice = next(name for name in names if names.count(name) > 1)
                    raise ValueError(f"two variables of the program have the name {twice!r}")
                parameters = {name for name, each in own.items() if isinstance(each, Parameter)}
                core = _C._recorded_program(recorder, [], names)
                self._cached = length, Contents(core, parameters, own)
        assert self._cached is not None
        return self._cached[1]

    def _drop_sample_gradients(self) -> None:
        """Clears the gradients that recording a backward pass has left on the sample tensors."""
        if self._recorder is not None and _C._take_ran_backward(self._recorder):
            for tensor in _C._recorded_tensors(self._recorder, True)[1].values():
                _C._unrecorded(partial(tensor.clear_grad, False))

    def _named_slots(self) -> dict[str, int]:
        contents = self._contents()
        if self._recorder is not None:
            results = _C._recorded_tensors(self._recorder, True)[2]
            self._slots |= {
                vars(x)["name"]: slot for slot, x in results.items() if "name" in vars(x)
            }
        self._slots |= {each.name: each.slot for each in contents.inputs + contents.state}
        return self._slots

    def _slot_of(self, variable: Tensor | str) -> int:
        if not isinstance(variable, Tensor | str):
            raise TypeError(f"a fetch must be a variable or its name, got {variable!r}")
        if isinstance(variable, Tensor) and self._recorder is not None:
            # A tensor that no op has touched joins the program now.
            slot = _C._slot_of(self._recorder, variable, not _C._is_variable(variable))
            if slot is not None:
                return slot
        name = variable if isinstance(variable, str) else vars(variable).get("name", "")
        if name not in self._slots and name not in self._named_slots():
            raise ValueError(f"the program does not compute the variable {name or variable!r}")
        return self._slots[name]

    def num_ops(self) -> int:
        """Returns the number of the program's instructions."""
        return len(self._contents().op_names)

    def op_names(self) -> list[str]:
        """Returns a list with the name of each instruction's op, in order."""
        return list(self._contents().op_names)

    def _placeholder(self, variable: VariableInfo, contents: Contents) -> Tensor:
        """Returns a tensor that represents a variable of a loaded program."""
        is_state = variable in contents.state
        if is_state and (found := global_scope().find_var(variable.name)) is not None:
            return found.tensor
        made = InputSpec(variable.shape, variable.dtype)._sample(2)
        if variable.name in contents.parameters:
            made = Parameter(made, not variable.stop_gradient)
        made.name, made.persistable = variable.name, is_state
        _C._add_input(_C._make_recorder("declare"), made, variable.name, variable.shape)
        return made

    def list_vars(self) -> list[Tensor]:
        """Returns the inputs, the persistent variables, and the results that Python still holds."""
        contents = self._contents()
        if self._recorder is None:
            variables = contents.inputs + contents.state
            return _C._unrecorded(lambda: [self._placeholder(each, contents) for each in variables])
        inputs = _C._recorded_tensors(self._recorder, False)[0]
        results = _C._recorded_tensors(self._recorder, True)[2]
        return [*inputs.values(), *contents.own.values(), *results.values()]

    def all_parameters(self) -> list[Tensor]:
        """Returns a list of the program's parameters."""
        parameters = self._contents().parameters
        return [each for each in self.list_vars() if vars(each).get("name") in parameters]

    def global_block(self) -> Program:
        """Returns the program itself. Unlike Paddle's programs, it is not divided into blocks."""
        return self

    def clone(self, for_test: bool = False) -> Program:
        """Copies the program. The copy uses the same variables.

        Args:
            for_test: Whether the copy is for evaluation. It then has no backward pass and no
                optimizer step, and ops such as dropout and batch norm get `training=False`.

        Returns:
            A new `Program`.

        Examples:
            >>> from gradsmith import nn, static
            >>> with static.program_guard(main := static.Program()):
            ...     y = nn.functional.dropout(static.data("x", [None]), 0.5)
            >>> test = main.clone(for_test=True)
            >>> static.Executor().run(test, {"x": [1, 2, 3]}, [y])[0].tolist()
            [1.0, 2.0, 3.0]
        """
        contents = self._contents()
        if self._recorder is None:
            core = _C._program_for_test(contents.core) if for_test else contents.core
            copy = Program._from_core(core, contents.parameters)
        else:
            copy = Program()
            copy._recorder = _C._copy_recorder(self._recorder, for_test)
        copy._slots, copy._initialized_names = dict(self._slots), dict(self._initialized_names)
        copy._named_variables, copy._initialized_tensors = (
            list(self._named_variables),
            dict(self._initialized_tensors),
        )
        copy._optimizers_by_rate = {} if for_test else dict(self._optimizers_by_rate)
        return copy

    def state_dict(self, mode: str = "all", scope: Scope | None = None) -> dict[str, Tensor]:
        """Returns the values of the persistent variables, once the startup program has run.

        Args:
            mode: "param" selects the parameters, "opt" all other variables, and "all" both.
            scope: The scope that holds the values. By default it is `global_scope()`.

        Returns:
            A dict of the scope's own tensors by name. They are not copies.
        """
        if not isinstance(mode, str):
            raise TypeError(f"state_dict: 'mode' must be a str, got {type(mode).__name__}")
        if mode not in ("all", "param", "opt"):
            raise ValueError(f"state_dict: 'mode' must be 'all', 'param' or 'opt', got {mode!r}")
        chosen, contents = checked_scope("state_dict", scope), self._contents()
        return {
            each.name: chosen._tensor("state_dict", each.name)
            for each in contents.state
            if mode == "all" or (each.name in contents.parameters) == (mode == "param")
        }

    def set_state_dict(self, state_dict: Mapping[str, Any], scope: Scope | None = None) -> None:
        """Copies values into the persistent variables. If it raises an error, nothing has changed.

        Args:
            state_dict: Tensors or arrays by name. The scope must already have each of the names.
            scope: The scope that holds the variables. By default it is `global_scope()`.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"set_state_dict: takes a dict, got {type(state_dict).__name__}")
        chosen = checked_scope("set_state_dict", scope)
        for name in state_dict:
            chosen._tensor("set_state_dict", name)
        _C._unrecorded(lambda: self._load({}, self._adapt_paddle_state(state_dict), chosen))

    def _adapt_paddle_state(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """Converts Paddle's optimizer state to ours.

        Paddle stores the learning rate with no axis, and the powers of Adam's betas in place of a
        step count.
        """
        import numpy

        completed = dict(state)
        for name, optimizer in self._optimizers_by_rate.items():
            if getattr(state.get(name), "ndim", None) == 0:
                completed[name] = numpy.array([_C._unrecorded(state[name].item)], "float64")
            for slot in optimizer._slots:
                keys = {kind: f"{slot.parameter.name}_{kind}_0" for kind in slot.counters}
                found = {kind: Tensor(state[key]) for kind, key in keys.items() if key in state}
                if found and "step" not in found:
                    steps = optimizer._steps_of(slot, found)
                    completed[keys["step"]] = numpy.array([steps], "int64")
        return completed

    def _load(self, targets: dict[str, Tensor], state: Mapping[str, Any], scope: Scope) -> None:
        """Sets the scope's tensors, and adds the new ones, which are among `targets`."""
        targets = {k: v for k, v in scope._tensors.items() if k in state} | targets
        load_state(targets, {name: state[name] for name in targets})
        scope._take(targets)
        for name, optimizer in self._optimizers_by_rate.items():
            # Each run takes the optimizer's rate, which would undo the restored one.
            if name in targets and isinstance(optimizer._learning_rate, float):
                optimizer.set_lr(targets[name].item())

    def _as_json(self) -> dict[str, Any]:
        import json

        contents = self._contents()
        return {
            "program": json.loads(_C._program_to_json(contents.core)),
            "parameters": sorted(contents.parameters),
            "starts": list(self._initialized_names),
            "names": self._named_slots(),
        }

    def to_json(self) -> str:
        """Returns the program as JSON text with a checksum, without the values of its variables."""
        import json

        return _C._seal_json(json.dumps(self._as_json()))

    @staticmethod
    def from_json(text: str) -> Program:
        """Reads a program from JSON text.

        Args:
            text: A result of `to_json`, unchanged.

        Returns:
            A program that you can run and clone, but cannot add ops to. Fetch from it by name.
        """
        import json

        from .._files.bundle import explain_invalid_content

        if not isinstance(text, str):
            raise TypeError(f"from_json: takes a str, got {type(text).__name__}")
        with explain_invalid_content("from_json", "the program"):
            content = json.loads(_C._unseal_json(text))
            core = _C._program_from_json(json.dumps(content["program"]))
            program = Program._from_core(core, set(content["parameters"]))
            program._initialized_names = dict.fromkeys(content["starts"])
            program._slots = {name: int(slot) for name, slot in content["names"].items()}
        return program

    def _stored_text(self) -> tuple[str, str]:
        return "program", self.to_json()

    def __reduce__(self) -> tuple[Any, ...]:
        return from_json, (self.to_json(),)

    def __deepcopy__(self, memo: object) -> Program:
        return self.clone()

    def __copy__(self) -> Program:
        return self.clone()

    def __str__(self) -> str:
        return _C._program_text(self._contents().core)

    def __repr__(self) -> str:
        return f"<Program of {self.num_ops()} ops>"


def from_json(text: str) -> Program:
    """Unpickles a program. Stored pickles name this function, so it must stay here."""
    return Program.from_json(text)


TEXT_READERS["program"] = from_json
