"""Draws calls of a random formula, and evaluates it as Python, sharing no code with the generator.

Every array has the loops' layout: the leading axes, and then each named axis. Inputs are broadcast
to all of that, and a reduction leaves size 1, so that reducing again changes nothing.

Derivatives are finite differences with an imaginary step. `f(x + ihv)` is `f(x) + ih f'(x) v` to
the last digit, and such a step crosses no kink, as every branch goes by the real part.
"""

import ast
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from formula_drawing import ROW, Formula

STEP = 1e-30


class Undefined(Exception):
    """An axis is empty, and the formula cannot be evaluated on it, as a mean cannot."""


@dataclass(frozen=True)
class Call:
    formula: Formula
    loops: tuple  # The size of each loop.
    attributes: dict
    arrays: dict  # The inputs, as the op takes them.

    @property
    def batch(self):
        return self.loops[: len(self.loops) - len(self.formula.axes)]

    @property
    def one_row(self):
        """Without `shapes`, the shape of a value that has been reduced."""
        return tuple(1 if at in self.positions() else size for at, size in enumerate(self.loops))

    def size(self, factor):
        return factor if isinstance(factor, int) else self.loops[self.positions(factor)[0]]

    def positions(self, names=None):
        """Which of the loops these axes are."""
        if not self.formula.has_shapes:
            return tuple(np.atleast_1d(self.attributes.get("axis", -1)) % len(self.loops))
        axes = self.formula.axes
        return tuple(len(self.batch) + axes.index(a) for a in (names.split() if names else axes))

    def shape_along(self, operand):
        """The loops' sizes, with 1 for each that the operand lacks."""
        batch = self.batch if operand.has_batch else [1] * len(self.batch)
        return (*batch, *(self.size(a) if a in operand.axes else 1 for a in self.formula.axes))

    def split(self, operand, array):
        """The array with its components first, and then in the loops' layout."""
        factors, lead = operand.factors, array.ndim - len(operand.dims)
        leading, array = (
            array.shape[:lead],
            array.reshape(*array.shape[:lead], *map(self.size, factors), 1),
        )
        numbers = [lead + at for at, factor in enumerate(factors) if isinstance(factor, int)]
        names = [lead + factors.index(axis) for axis in self.formula.axes if axis in factors]
        array = array[..., 0].transpose([*numbers, *range(lead), *names])
        shape = [1] * (len(self.batch) - lead) + [*leading]
        return array.reshape(
            [*operand.components, *shape, *self.shape_along(operand)[len(self.batch) :]]
        )

    def joined(self, operand, parts):
        """The inverse of `split`, for a result."""
        lead = len(self.batch) * operand.has_batch
        shape = [math.prod(map(self.size, dim)) for dim in operand.dims]
        shape = [*self.batch[:lead], *shape]
        places = self.split(operand, np.arange(math.prod(shape)).reshape(shape))
        places = places.reshape(math.prod(operand.components), *self.shape_along(operand))
        whole = np.empty(math.prod(shape), np.result_type(*parts))
        for place, part in zip(places, parts, strict=True):
            first = np.reshape(part, np.shape(part) or [1] * len(self.loops))
            if place.size and not first.size:
                raise Undefined  # Its inputs were broadcast along an empty axis that it lacks.
            whole[place] = first[tuple(slice(size) for size in place.shape)]
        return whole.reshape(shape)


def draw_call(formula, chance, sizes, *, broadcasts=True):
    """A call whose loops have these sizes. The last of them are those of the named axes."""
    count = len(formula.axes)
    loops = tuple(int(size) for size in sizes)
    attributes = {"a": 0.75, "n": int(chance.integers(-4, 5)), "flag": bool(chance.integers(2))}
    attributes |= dict(zip(formula.axes, loops[len(loops) - count :], strict=True))
    if "axis" in formula.attributes:
        axes = (chance.permutation(len(loops))[:2] - len(loops) * chance.integers(2)).tolist()
        attributes["axis"] = axes if formula.attributes["axis"] == "int[]" else axes[0]
    call = Call(formula, loops, {name: attributes[name] for name in formula.attributes}, {})
    # One input has all the leading axes. The others may lack some, or have size 1 there.
    floats = [each for each in formula.inputs if each.kind == "float" and each.has_batch]
    full = floats[0 if formula.in_place else chance.integers(len(floats))] if floats else None
    for each in formula.inputs:
        batch = [*call.batch] * each.has_batch
        if each is not full and broadcasts and chance.random() < 0.5:
            batch = [size if chance.random() < 0.6 else 1 for size in batch]
        if each.indexes == ROW:
            batch[call.positions()[0]] = 1
        while each is not full and batch[:1] == [1] and chance.random() < 0.5:
            del batch[0]
        shape = (*batch, *(math.prod(map(call.size, dim)) for dim in each.dims))
        match each.kind:
            case "float":
                # They are the same numbers in float32.
                array = chance.uniform(-1.5, 1.5, shape).astype("float32").astype("float64")
            case "mask":
                array = chance.random(shape) < 0.6
            case "integer":
                array = chance.integers(-3, 6, shape).astype(chance.choice(["int8", "int64"]))
            case "index":
                array = chance.integers(0, max(call.size(each.indexes), 1), shape, "int32")
        call.arrays[each.name] = np.asarray(array)
    return call


def shift(x, n, axis, edge):
    source = np.arange(x.shape[axis]) - n
    moved = np.take(x, source % max(x.shape[axis], 1), axis)
    inside = ((source >= 0) & (source < x.shape[axis])) | (edge == "wrap")
    return np.where(inside.reshape(-1, *[1] * (x.ndim - axis - 1)), moved, 0)


def scan(a, b, axis, reverse):
    """By doubling: after each round, `b[t]` is the state after twice as many steps before t."""
    a, b = np.broadcast_arrays(a * 1.0, b * 1.0)
    step = -1 if reverse else 1
    while abs(step) < b.shape[axis]:
        a, b = a * shift(a, step, axis, "zero"), a * shift(b, step, axis, "zero") + b
        step *= 2
    return b


def extreme(choose, x, axes):
    """The largest or smallest along the axes. NumPy orders complex numbers by their real parts."""
    if any(x.shape[axis] == 0 for axis in axes):
        raise Undefined
    return choose(x, axes, keepdims=True)


class _Rows:
    """The functions that work along an axis."""

    def __init__(self, call):
        self.call, self.loops, self.at = call, call.loops, call.positions

    def spread(self, x, name):
        """The value with every position of the axis, though it be a number or reduced along it."""
        shape = [size if loop in self.at(name) else 1 for loop, size in enumerate(self.loops)]
        return np.broadcast_to(x, np.broadcast_shapes(np.shape(x), shape))

    def row_length(self, name=None):
        if not (length := math.prod(self.loops[loop] for loop in self.at(name))):
            raise Undefined  # Every formula divides by it.
        return length

    def row_index(self, name=None):
        return np.indices(self.loops, sparse=True)[self.at(name)[0]] + np.zeros(self.loops, int)

    def row_sum(self, x, name=None):
        return x.sum(self.at(name), keepdims=True)

    def row_mean(self, x, name=None):
        self.row_length(name)
        return x.mean(self.at(name), keepdims=True)

    def row_max(self, x, name=None):
        return extreme(np.max, x, self.at(name))

    def row_min(self, x, name=None):
        return extreme(np.min, x, self.at(name))

    def row_at(self, x, index, name=None):
        self.row_length(name)
        x, index = np.broadcast_arrays(self.spread(x, name), index)
        return np.take_along_axis(x, index.take([0], *self.at(name)), *self.at(name))

    def row_shift(self, x, n, name=None, edge="zero"):
        return shift(self.spread(x, name), n, *self.at(name), edge)

    def row_scan(self, a, b, name=None, reverse=False):
        return scan(a, self.spread(b, name), *self.at(name), reverse)

    def log_softmax(self, x, name=None):
        x = x - self.row_max(x, name)
        return x - np.log(self.row_sum(np.exp(x), name))

    def softmax(self, x, name=None):
        return np.exp(self.log_softmax(x, name))

    def _smear(self, x, gain, name=None):
        if any(gain.shape[loop] != 1 for loop in self.at(name)):
            x = self.spread(x, name)
        return x * gain + np.arctan(self.row_sum(x, name)) + self.row_shift(x, 1, name)


FUNCTIONS = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tanh", "exp", "log", "sqrt")},
    **{"atan": np.arctan, "maximum": np.maximum, "minimum": np.minimum, "where": np.where},
    "abs": lambda x: np.where(x.real < 0, -x, x),
    "relu": lambda x: np.where(x.real < 0, 0, x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "int": lambda x: x.real.astype("int64"),
    "add_n": sum,
    "_swirl": lambda x, y: (np.sin(x) * y, np.cos(x + y)),
}


class _AsPython(ast.NodeTransformer):
    """In a formula `a += b` writes to no array, and `x.f()` is `f(x)`."""

    def visit_AugAssign(self, node):
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, self.visit(node.value))
        return ast.Assign([node.target], value)

    def visit_Call(self, node):
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute):
            return ast.Call(ast.Name(node.func.attr, ast.Load()), [node.func.value], [])
        return node


@cache
def _compiled(text):
    return compile(ast.fix_missing_locations(_AsPython().visit(ast.parse(text))), "formula", "exec")


def _flat(value):
    return [each for item in value for each in _flat(item)] if isinstance(value, list) else [value]


def _nested(array, depth):
    return [_nested(each, depth - 1) for each in array] if depth else np.asarray(array)


def evaluate(call, draws, directions):
    """Each result, and its derivative as the inputs move in these directions.

    `draws` has an array for each call of `rand_like`. Raises Undefined.
    """
    formula, rows, draws = call.formula, _Rows(call), iter(draws)
    names = FUNCTIONS | {name: getattr(rows, name) for name in vars(_Rows) if "__" not in name}
    names |= {"rand_like": lambda _: np.broadcast_to(next(draws), call.loops), **call.attributes}
    for each in formula.inputs:
        array = call.arrays[each.name]
        array = array.astype("int64") if each.dtype == "integers" else array
        if each.name in directions:
            array = np.asarray(array + 1j * STEP * directions[each.name])
        # Without `shapes`, an index has one value for each row.
        is_per_row = each.indexes == ROW
        loops = [1 if is_per_row and at in rows.at() else n for at, n in enumerate(call.loops)]
        array = np.broadcast_to(call.split(each, array), [*each.components, *loops])
        names[each.name] = _nested(array, len(each.components))
    lines = [f"def {name}({args}): return {body}" for name, (args, body) in formula.helpers.items()]
    lines += [*formula.lines[:-1], f"results = ({formula.lines[-1].removeprefix('return ')},)"]
    exec(_compiled("\n".join(lines)), names)
    results = [
        call.joined(result, _flat(value)) if formula.has_shapes else value
        for result, value in zip(formula.results, names["results"], strict=True)
    ]
    return [np.real(each) for each in results], [np.imag(each) / STEP for each in results]
