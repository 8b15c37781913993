"""Runs an op and its gradients on NumPy's arrays, whichever framework it was built for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._codegen.back.api import OpCode
from ..._testing.samples import Arguments, Array, is_float, listed

# It raises an error if the op fails it on these arguments.
Check = Callable[[Arguments], None]


@dataclass(frozen=True)
class Task:
    """A call, and which of its derivatives to take. Random numbers are the same in every run."""

    code: OpCode
    args: Arguments
    # The gradient of each float result, by its position. With none, only the results are computed.
    seeds: dict[int, Array]
    # If given, an array like each float argument. The gradients are differentiated along them.
    directions: Sequence[Array] = ()

    @property
    def leaves(self) -> list[int]:
        """The positions of the arguments that get a gradient."""
        arrays = [(i, each) for i, each in enumerate(self.args) if isinstance(each, np.ndarray)]
        return [i for i, each in arrays if is_float(each.dtype) and self.seeds]


class Driver(ABC):
    title: str

    @abstractmethod
    def step(self, task: Task) -> Callable[[], list[Any]]:
        """A function that gives the results, then the gradients, and then their gradients."""

    @abstractmethod
    def array(self, tensor: Any) -> Array: ...

    def run(self, task: Task) -> list[Array]:
        return list(map(self.array, self.step(task)()))

    def checks(self, code: OpCode) -> Iterator[tuple[str, Check]]:
        """The checks of what only this framework has, with their titles."""
        return iter(())


class EagerDriver(Driver):
    """For a library that records a graph as it goes."""

    def __init__(self, ops: Any) -> None:
        self.ops = ops

    @abstractmethod
    def tensor(self, array: Array, *, is_leaf: bool = False) -> Any: ...

    @abstractmethod
    def grad(self, outputs: Any, inputs: Any, seeds: Any, *, create_graph: bool) -> Any:
        """Gives None for an input that the outputs do not depend on."""

    def function(self, code: OpCode) -> Any:
        return getattr(self.ops, code.entry.name)

    def tensors(self, args: Arguments, leaves: Sequence[int] = ()) -> Arguments:
        return [
            self.tensor(each, is_leaf=i in leaves) if isinstance(each, np.ndarray) else each
            for i, each in enumerate(args)
        ]

    def step(self, task: Task) -> Callable[[], list[Any]]:
        function, args = self.function(task.code), self.tensors(task.args, task.leaves)
        leaves = [args[each] for each in task.leaves]
        zeros = [self.tensor(np.zeros_like(task.args[each])) for each in task.leaves]
        seeds, directions = self.tensors([*task.seeds.values()]), self.tensors([*task.directions])

        def pulled_back(outputs: list[Any], given: list[Any], *, again: bool) -> list[Any]:
            live = [pair for pair in zip(outputs, given, strict=True) if pair[0].requires_grad]
            if not live:
                return zeros
            roots, their_seeds = map(list, zip(*live, strict=True))
            found = self.grad(roots, leaves, their_seeds, create_graph=again)
            return [zero if each is None else each for each, zero in zip(found, zeros, strict=True)]

        def run() -> list[Any]:
            results = listed(function(*args))
            if not leaves:
                return results
            first = pulled_back([results[k] for k in task.seeds], seeds, again=bool(directions))
            second = pulled_back(first, directions, again=False) if directions else []
            return [*results, *first, *second]

        return run
