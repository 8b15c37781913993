"""What `explain_op` returns, and how it prints."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._C import Tensor
from .._testing.samples import is_float

_WIDTH = 100
# A tensor of more elements is shown by its corners.
_MOST_ELEMENTS = 64


@dataclass(frozen=True)
class Step:
    name: str
    value: Any
    expression: str = ""
    axes: Sequence[str] | None = None  # Labels such as `t=7`, in place of a tensor's shape.


def _lines(value: Any, axes: Sequence[str] | None = None) -> list[str]:
    if isinstance(value, list | tuple) and any(isinstance(item, Tensor) for item in value):
        return [line for item in value for line in _lines(item)]
    if not isinstance(value, Tensor):
        return [repr(value)]
    array = value.numpy()
    if is_float(array.dtype) and array.dtype != float:
        array = array.astype(np.float32)
    head = f"{value.dtype.name}[{', '.join(axes or map(str, value.shape))}]"
    text = np.array2string(array, _WIDTH - 4, 6, separator=", ", threshold=_MOST_ELEMENTS)
    return [f"{head} {text}"] if "\n" not in text else [head, *filter(None, text.split("\n"))]


def _section(title: str, steps: Sequence[Step]) -> list[str]:
    lines = [f"{title}:"] if steps else []
    for step in steps:
        shown = _lines(step.value, step.axes)
        if step.expression:
            lines.append(f"  {step.name} = {step.expression}")
        else:
            lines.append(f"  {step.name}: {shown.pop(0)}")
        lines += [" " * 4 + line for line in shown]
    return lines


@dataclass(frozen=True, repr=False)
class Explanation:
    """The values that a formula computed in one call."""

    inputs: list[Step] = field(default_factory=list)
    # Each assignment, in the order of running. One in a loop is there for each iteration.
    steps: list[Step] = field(default_factory=list)
    results: list[Step] = field(default_factory=list)
    rule_steps: list[Step] = field(default_factory=list)
    gradients: dict[str, Any] = field(default_factory=dict)
    origins: list[str] = field(default_factory=list)

    @property
    def values(self) -> dict[str, Any]:
        """The last value of each name."""
        return {step.name: step.value for step in (*self.inputs, *self.steps, *self.results)}

    def __repr__(self) -> str:
        gradients = [Step(name, value) for name, value in self.gradients.items()]
        lines = [
            *_section("Arguments", self.inputs),
            *_section("Body", self.steps),
            *_section("Results", self.results),
            *_section("Backward", self.rule_steps),
            *_section("Gradients", gradients),
            *(textwrap.fill(each, _WIDTH, subsequent_indent="  ") for each in self.origins),
        ]
        return "\n".join(lines)
