"""Random programs of views, in-place ops and assignments, run by gradsmith and by the model."""

import contextlib
import functools
import operator

import numpy as np
from index_cases import assign_in_order, valid_index
from program_model import STEP, History, Origin, Value
from program_ops import ALONG_AN_AXIS
from program_runner import Runner, Unfit, function, require

import gradsmith as gs

SHAPES = [(3, 4), (3, 4), (4, 3), (3, 3), (4,), (6,), (2, 3, 2), (1, 4), ()]
BASIC = ("int", "slice", "slice", "new")
STEPS = {
    **{"subscript": 5, "rearrange": 5, "compute": 3, "gather": 2, "join": 0.5, "multiply": 0.5},
    **{"update": 6, "assign": 5, "augment": 1, "overwrite": 2, "choose": 1, "scatter": 3},
    **{"spoil_index": 0.3, "forget": 0.5},
}
# A finite difference in the leaves would pass through these, where a gradient does not.
CUTTING_STEPS = {"detach": 1.5, "unrecorded": 1, "set_value": 0.5, "set_tensor": 0.5}


class Program(Runner):
    """`shift` moves the leaves along `second_directions`. `plan` names the steps, if given."""

    def __init__(self, seed, cuts=True, watches=False, shift=0.0, plan=None):
        super().__init__(seed, watches)
        self.leaves, self.directions, self.second_directions = [], [], []
        for _ in range(self.random.randint(1, 3)):
            self._add_leaf(shift)
        self.values.append(self.constant(self.random.choice(SHAPES)))
        steps = {**STEPS, **(CUTTING_STEPS if cuts else {})}
        count = self.random.randint(4, 24)
        for step in plan or self.random.choices(list(steps), list(steps.values()), k=count):
            with contextlib.suppress(Unfit), np.errstate(all="ignore"):
                getattr(self, step)(self.pick())
        self._add_up()

    def _add_leaf(self, shift):
        shape = self.random.choice(SHAPES)
        start, direction, second = self.rng.uniform(0.3, 1.5, (3, *shape))
        start = np.asarray(start * self.random.choice([1, 1, -1]) + shift * second)
        tensor = gs.to_tensor(start, stop_gradient=False)
        leaf = Value.fresh(tensor, start + 1j * STEP * direction)
        leaf.history.is_tracked = leaf.history.is_leaf = True
        self.leaves.append(tensor)
        self.directions.append(direction)
        self.second_directions.append(second)
        self.values.append(leaf)
        self.create("clone", gs.clone, leaf.read(), [leaf])

    def _add_up(self):
        terms = [self.values[0], *(self.pick() for _ in range(self.random.randint(1, 6)))]
        terms += [self.watched] if self.watched and self.random.random() < 0.5 else []
        self.total, self.expected, self.origin = 0, 0, Origin.of(terms)
        for term in terms:
            weights = np.asarray(self.rng.uniform(0.5, 1.5, term.shape))
            self.total = self.total + (term.tensor * gs.to_tensor(weights)).sum()
            self.expected += (term.read() * weights).sum()
        self.slope = self.expected.imag / STEP
        self.note("total", terms)

    def subscript(self, a):
        self.load(a, valid_index(self.random, a.shape, BASIC))

    def gather(self, a):
        self.load(a, valid_index(self.random, a.shape))

    def rearrange(self, a):
        rank, size = len(a.shape), a.places.size
        match self.random.choice(["reshape", "reshape", "transpose", "expand", "squeeze", "lift"]):
            case "reshape":
                require(size and a.history.is_contiguous)
                rows = self.random.choice([n for n in range(1, size + 1) if size % n == 0])
                call = operator.methodcaller("reshape", self.random.choice([[-1], [rows, -1]]))
                if np.may_share_memory(call(a.places), a.places):
                    self.view("reshape", a, call)
                else:
                    self.create("reshape", call, call(a.read()), [a])
            case "transpose":
                order = self.random.sample(range(rank), rank)
                self.view(order, a, operator.methodcaller("transpose", order))
            case "expand":
                shape = [2] * (rank < 3) + [3 if each == 1 else each for each in a.shape]
                require(size < 30)
                self.expand(a, shape)
            case "squeeze":
                self.view("squeeze", a, operator.methodcaller("squeeze"))
            case "lift":
                axis = self.random.randint(0, rank)
                require(rank < 4)
                self.view(
                    "unsqueeze", a, lambda x: x.unsqueeze(axis), lambda x: np.expand_dims(x, axis)
                )

    def compute(self, a):
        if self.random.random() < 0.7 or not a.shape or not a.places.size:
            return self.elementwise(a, False)
        name = self.random.choice(list(ALONG_AN_AXIS))
        return self.apply(name, ALONG_AN_AXIS[name], [a], False)

    def update(self, a):
        if self.random.random() < 0.9 or not a.shape or not a.places.size:
            return self.elementwise(a, True)
        # These compute into new memory and copy from there, so what they save is private.
        name = self.random.choice(["softmax", "flip"])
        op, name = ALONG_AN_AXIS[name], name + "_"
        return self.write(
            name, lambda x: function(name)(x, *op.attributes), a, op.model(a.read()), []
        )

    def join(self, a):
        b = self.exactly(a.shape)
        self.create("stack", lambda *pair: gs.stack(pair), np.stack([a.read(), b.read()]), [a, b])

    def multiply(self, a):
        require(len(a.shape) == 2 and a.places.size)
        b = self.exactly((a.shape[1], a.shape[1]))
        saves = [other for one, other in [(a, b), (b, a)] if one.history.is_tracked]
        if self.random.random() < 0.5:
            self.create("matmul", operator.matmul, a.read() @ b.read(), [a, b], saves)
        else:
            self.write("matmul_", operator.imatmul, a, a.read() @ b.read(), [b], saves)

    def assign(self, a):
        index = valid_index(self.random, a.shape, *self.random.choice([[], [BASIC]]))
        self.store(a, index, self.fitting(index.of(a.places).shape))

    def augment(self, a):
        """The three calls of `a[index] += b`."""
        index = valid_index(self.random, a.shape, *self.random.choice([[], [BASIC]]))
        part = self.load(a, index)
        self.elementwise(part, True)
        self.store(a, index, part)

    def overwrite(self, a):
        match self.random.choice(["fill_", "zero_", "copy_", "copy_"]):
            case "fill_":
                self.write("fill_", lambda x: x.fill_(0.6), a, 0.6, [], reads=False)
            case "zero_":
                self.write("zero_", gs.Tensor.zero_, a, 0, [], reads=False)
            case "copy_":
                b = self.fitting(a.shape)
                self.write("copy_", gs.Tensor.copy_, a, b.read(), [b], reads=False)

    def choose(self, a):
        flags, b = np.asarray(self.rng.random(a.shape[-2:]) < 0.5), self.fitting(a.shape)
        mask = self.index_tensor(flags)
        saves = [mask] if a.history.is_tracked or b.history.is_tracked else []
        if self.random.random() < 0.7:
            name, numbers = "masked_fill_", np.where(flags, b.read(), a.read())
            self.write(name, lambda x, y: x.masked_fill_(mask.tensor, y), a, numbers, [b], saves)
        else:
            call = functools.partial(gs.where_, mask.tensor)
            self.write("where_", call, a, np.where(flags, a.read(), b.read()), [b], saves)

    def scatter(self, a):
        require(a.shape and a.places.size)
        name = self.random.choice(["scatter", "index_put", "index_add", "index_fill"])
        axis = self.random.randrange(len(a.shape)) if name in ("index_add", "index_fill") else 0
        rows = self.rng.integers(-a.shape[axis], a.shape[axis], self.random.randint(1, 4))
        index, flag = self.index_tensor(rows), self.random.random() < 0.5
        places = np.arange(a.places.size).reshape(a.shape).take(rows, axis)
        b = (self.fitting if name == "index_put" else self.exactly)(places.shape)
        numbers, terms = a.read().flatten(), b.read()
        arguments, clears, adds = {
            "scatter": (lambda y: (index.tensor, y, not flag), True, flag),
            "index_put": (lambda y: ([index.tensor], y, flag), not flag, flag),
            "index_add": (lambda y: (index.tensor, axis, y, 1 + flag), False, True),
            "index_fill": (lambda: (index.tensor, axis, 0.6), True, False),
        }[name]
        sources = [] if name == "index_fill" else [b]
        terms = terms * (1 + (flag and name == "index_add")) if sources else 0.6
        if clears:
            numbers[places] = 0
        (np.add.at if adds else assign_in_order)(
            numbers, places, np.broadcast_to(terms, places.shape)
        )
        saves = [index] if Origin.of([a, *sources]).is_tracked else []
        in_place = self.random.random() < 0.8
        name += "_" * in_place

        def call(x, *rest):
            return function(name)(x, *arguments(*rest))

        if in_place:
            self.write(name, call, a, numbers.reshape(a.shape), sources, saves)
        else:
            self.create(name, call, numbers.reshape(a.shape), [a, *sources], saves)

    def spoil_index(self, _):
        require(self.indices)
        self.write("zero_", gs.Tensor.zero_, self.random.choice(self.indices), 0, [])

    def forget(self, a):
        """Memory and nodes that nothing else holds may be reused."""
        require(a is not self.values[0] and len(self.values) > 3)
        self.values.remove(a)

    def detach(self, a):
        history = History(a.memory.values.size, a.places.flags.c_contiguous, not a.repeats)
        self.values.append(Value(a.tensor.detach(), a.memory, history, a.places))
        self.note("detach", [a], self.values[-1])

    def unrecorded(self, a):
        b = self.fitting(a.shape)
        self.records = False
        try:
            with gs.no_grad():
                self.write("add_", gs.add_, a, a.read() + b.read(), [b])
        finally:
            self.records = True

    def set_value(self, a):
        b = self.exactly(a.shape)
        self.records = not a.history.is_leaf
        try:
            self.write("set_value", lambda x: x.set_value(b.tensor), a, b.real(), [], reads=False)
        finally:
            self.records = True

    def set_tensor(self, a):
        require(a is not self.watched)
        is_leaf = any(a.tensor is each for each in self.leaves)
        b = self.exactly(a.shape) if is_leaf else self.pick()
        self.note("set_tensor", [a, b])
        a.tensor.set_tensor(b.tensor)
        moved = Value.fresh(a.tensor, b.real())
        moved.memory.version, moved.memory.writer = a.memory.version + 1, "set_tensor"
        a.memory, a.places, a.nudge = moved.memory, moved.places, None
        a.history = a.history if is_leaf else moved.history
