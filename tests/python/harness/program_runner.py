"""Draws operands, and runs one op at a time in gradsmith and in the model."""

import operator
from random import Random

import numpy as np
from program_model import Tape, Value
from program_ops import ELEMENTWISE

import gradsmith as gs
import gradsmith.nn.functional as F


class Unfit(Exception):
    """The step does not suit the operands that were drawn."""


def require(condition):
    if not condition:
        raise Unfit


def function(name):
    return getattr(gs, name, None) or getattr(F, name, None) or getattr(gs.Tensor, name)


class Runner:
    """With `watches`, one view gets a hook, and no later write to its base touches it."""

    def __init__(self, seed, watches):
        self.seed, self.random, self.rng = seed, Random(seed), np.random.default_rng(seed)
        self.values, self.indices, self.log = [], [], []
        self.tape, self.records = Tape(), True
        self.watches, self.watched, self.hooked = watches, None, []

    def pick(self):
        return self.random.choice(self.values[self.random.choice([0, -3]) :])

    def constant(self, shape):
        numbers = np.asarray(self.rng.uniform(0.3, 1.5, shape))
        return Value.fresh(gs.to_tensor(numbers), numbers)

    def fitting(self, shape):
        """A value, or a part of one, that broadcasts to the shape."""
        value = self.pick()
        if not value.places.size or self.random.random() < 0.1:
            return self.constant(shape)
        extra = max(len(value.shape) - len(shape), 0)
        index = [self.random.randrange(size) for size in value.shape[:extra]]
        own = value.shape[extra:]
        for have, want in zip(own, shape[len(shape) - len(own) :], strict=True):
            length = want if have >= want else 1
            start = self.random.randint(0, have - length)
            index.append(slice(start, start + length))
        if not extra and own == shape[len(shape) - len(own) :]:
            return value
        return self.view(f"{index}", value, operator.itemgetter((*index, ...)))

    def expand(self, a, shape):
        return self.view(
            "expand", a, lambda x: x.expand(shape), lambda x: np.broadcast_to(x, shape)
        )

    def exactly(self, shape):
        value = self.fitting(shape)
        return value if value.shape == shape else self.expand(value, shape)

    def index_tensor(self, array):
        return self.index_value(gs.to_tensor(array), array)

    def index_value(self, tensor, array):
        """One for each tensor: `a[index] += b` saves the same index twice."""
        if known := next((each for each in self.indices if each.tensor is tensor), None):
            return known
        self.indices.append(Value.fresh(tensor, array))
        return self.indices[-1]

    def tensors_in(self, index):
        """The tensors that an op keeps for its gradient. It copies arrays and lists."""
        items = index.ours if isinstance(index.ours, tuple) else (index.ours,)
        return [
            self.index_value(ours, array)
            for ours, array in zip(items, index.numpys, strict=True)
            if gs.is_tensor(ours) and isinstance(array, np.ndarray) and array.size
        ]

    def note(self, text, inputs, result=None):
        call = f"{text} of " + ", ".join(f"v{each.number}" for each in inputs)
        self.log.append(f"v{result.number} = {call}" if result else call)

    def view(self, text, a, ours, numpys=None):
        result = a.view(ours(a.tensor), numpys or ours)
        self.note(f"view {text} {result.shape}", [a], result)
        self.values.append(result)
        wanted = self.watches and not self.watched and a.history.is_tracked and result.places.size
        if wanted and self.random.random() < 0.6:
            self.watched, result.nudge = result, np.asarray(self.rng.uniform(1, 2, result.shape))
            result.tensor.register_hook(lambda grad, seen=self.hooked: seen.append(grad.numpy()))
            self.note("watch", [result])
        return result

    def create(self, name, call, numbers, inputs, saves=()):
        require(np.all(np.abs(numbers) < 30) and np.size(numbers) < 200 and np.ndim(numbers) < 6)
        tensor = call(*(each.tensor for each in inputs))
        self.values.append(self.tape.create(name, tensor, numbers, inputs, saves))
        self.note(f"{name} {np.shape(numbers)}", inputs, self.values[-1])
        return self.values[-1]

    def check_target(self, a, touched):
        require(not a.repeats)
        if self.records:
            require(a.history.is_writable and not a.history.is_leaf)
            if self.watched and a.history is self.watched.history:
                require(set(touched.flat).isdisjoint(self.watched.places.flat))

    def write(self, name, call, a, numbers, sources, saves=(), reads=True):
        require(np.all(np.abs(numbers) < 30))
        self.check_target(a, a.places)
        self.note(name, [a, *sources])
        call(a.tensor, *(each.tensor for each in sources))
        inputs = [a, *sources] if reads else sources
        self.tape.write(name, a, a.places, numbers, inputs, saves, self.records)

    def apply(self, name, op, inputs, in_place):
        require(np.all(np.abs(op.margin(*(each.real() for each in inputs))) > 0.01))
        numbers = op.model(*(each.read() for each in inputs))
        pairs = zip(op.needs, inputs, strict=True)
        needs = {need for own, each in pairs if each.history.is_tracked for need in own}
        saves = [None if need == "r" else inputs[int(need)] for need in sorted(needs)]
        name += "_" * in_place

        def call(*tensors):
            return function(name)(*tensors, *op.attributes)

        if in_place:
            return self.write(name, call, inputs[0], numbers, inputs[1:], saves)
        return self.create(name, call, numbers, inputs, saves)

    def elementwise(self, a, in_place):
        name = self.random.choice([*ELEMENTWISE, *["add", "multiply", "scale"] * 4])
        others = [self.fitting(a.shape) for _ in ELEMENTWISE[name].needs[1:]]
        self.apply(name, ELEMENTWISE[name], [a, *others], in_place)

    def store(self, a, index, b):
        places = index.of(a.places)
        self.check_target(a, places if index.is_basic else a.places)
        self.note(f"setitem {index.numpys}", [a, b])
        a.tensor[index.ours] = b.tensor
        # A write to no element is recorded only for the sake of its value.
        is_recorded = b.history.is_tracked or (a.history.is_tracked and places.size)
        saves = self.tensors_in(index) if is_recorded else []
        self.tape.write("setitem", a, places, b.read(), [b], saves, self.records)

    def load(self, a, index):
        read = operator.itemgetter(index.ours)
        if index.is_basic:
            require(len(a.shape) < 5)
            return self.view(index.numpys, a, read, index.of)
        saves = self.tensors_in(index) if a.history.is_tracked else []
        return self.create("getitem", read, index.of(a.read()), [a], saves)
