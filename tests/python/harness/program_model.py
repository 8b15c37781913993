"""A NumPy model of memory, views and histories, which runs beside gradsmith.

Each element has a value, in a `Memory`, and a derivative along one direction, in a `History`. Ops
run on complex numbers whose tiny imaginary part carries the derivative: a finite difference with
no cancellation. `detach` is then the same memory with another history.

A set of ops is a bit mask. Whether a backward pass must go through an op is bounded from both
sides: `certain` follows single elements, and `possible` whole bases.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np
from index_cases import assign_in_order

STEP = 1e-30


@dataclass(eq=False)
class Memory:
    values: np.ndarray
    version: int = 0
    writer: str = ""


class History:
    def __init__(self, size, is_contiguous=True, is_writable=True):
        self.slopes, self.certain, self.possible = np.zeros(size), np.zeros(size, int), 0
        self.is_tracked = self.is_leaf = False
        self.is_contiguous, self.is_writable = is_contiguous, is_writable


@dataclass(eq=False)
class Value:
    tensor: object
    memory: Memory
    history: History
    places: np.ndarray  # Of its elements in the memory. NumPy's views of it are the model's views.
    nudge: np.ndarray | None = None  # A further derivative that only reads of this view see.
    number: int = field(default_factory=itertools.count().__next__)

    @classmethod
    def fresh(cls, tensor, numbers):
        numbers = np.asarray(numbers)
        places = np.arange(numbers.size).reshape(numbers.shape)
        value = cls(tensor, Memory(numbers.real.flatten()), History(numbers.size), places)
        value.history.slopes[:] = numbers.imag.ravel() / STEP
        return value

    @property
    def shape(self):
        return self.places.shape

    @property
    def repeats(self):
        return self.places.size > 1 and len(set(self.places.flat)) < self.places.size

    def real(self):
        return self.memory.values[self.places]

    def read(self):
        slopes = self.history.slopes[self.places] + (0 if self.nudge is None else self.nudge)
        return np.asarray(self.real() + 1j * STEP * slopes)

    def view(self, tensor, function):
        nudge = None if self.nudge is None else function(self.nudge)
        return Value(tensor, self.memory, self.history, function(self.places), nudge)


@dataclass
class Origin:
    """What the result of an op depends on."""

    is_tracked: bool = False
    certain: int = 0
    possible: int = 0

    @classmethod
    def of(cls, inputs, bit=0):
        origin = cls(False, bit, bit)
        for each in inputs:
            origin.is_tracked |= each.history.is_tracked
            origin.certain |= int(np.bitwise_or.reduce(each.history.certain[each.places], None))
            origin.possible |= each.history.possible
        return origin

    def reach(self, history, places):
        history.is_tracked |= self.is_tracked
        history.certain[places] = self.certain
        history.possible |= self.possible


@dataclass
class Saved:
    op: str
    bit: int
    memory: Memory
    version: int
    places: np.ndarray
    values: np.ndarray


@dataclass
class Tape:
    saved: list = field(default_factory=list)
    bit: int = 1

    def create(self, op, tensor, numbers, inputs, saves):
        """`saves` holds values, and None for the result."""
        result = Value.fresh(tensor, numbers)
        Origin.of(inputs, self.bit if saves else 0).reach(result.history, result.places)
        self._save(op, [each or result for each in saves])
        return result

    def write(self, op, target, places, numbers, inputs, saves=(), records=True):
        # An input on the target's memory is saved as a private copy.
        saves = [each for each in saves if each is None or each.memory is not target.memory]
        origin = Origin.of(inputs, self.bit if saves else 0)
        assign_in_order(target.memory.values, places, np.real(numbers))
        if places.size:
            target.memory.version += 1
            target.memory.writer = op
        if records:
            assign_in_order(target.history.slopes, places, np.imag(numbers) / STEP)
            origin.reach(target.history, places)
            self._save(op, [each or target for each in saves])

    def _save(self, op, values):
        for each in values:
            memory = each.memory
            self.saved.append(Saved(op, self.bit, memory, memory.version, each.places, each.real()))
        self.bit <<= bool(values)

    def excuses(self, origin):
        """Each saving op and overwriting op that a stale-tensor error may name."""
        return {
            (each.op, each.memory.writer)
            for each in self.saved
            if each.bit & origin.possible and each.memory.version != each.version
        }

    def has_lost_a_needed_value(self, origin):
        return any(
            each.bit & origin.certain and np.any(each.memory.values[each.places] != each.values)
            for each in self.saved
        )
