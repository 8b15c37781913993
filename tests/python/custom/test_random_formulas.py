"""Random formulas, compiled: their values, and their derived gradients at two orders.

GRADSMITH_FORMULAS=COUNT:SEED chooses others. tests/codegen/middle/test_random_nests.py takes the
same formulas through the generator alone.
"""

import math
import os
from functools import cache

import numpy as np
import pytest
from formula_drawing import draw_formula, registry_text
from formula_values import Undefined, draw_call, evaluate
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs

COUNT, SEED = map(int, os.environ.get("GRADSMITH_FORMULAS", "8:0").split(":"))
REGISTRY_SIZE = 100
# These lie round the lengths of vectors, of rows that get a loop of their own, and of blocks.
LENGTHS = [1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65, 255, 257, 1025, 4097]
# A call with this many elements has several tiles, and two tasks.
LARGE = 140_000


@pytest.fixture(scope="module")
def op_of(tmp_path_factory):
    @cache
    def build(first):
        indices = range(first, min(first + REGISTRY_SIZE, COUNT))
        path = tmp_path_factory.mktemp("formulas") / "random.yaml"
        path.write_text(registry_text(draw_formula(SEED, index) for index in indices))
        try:
            return gs.load_ops(path)
        except (RuntimeError, ValueError) as error:
            return error  # It is kept, or each formula's test would build the registry again.

    def find(index, suffix=""):
        if isinstance(ops := build(index - index % REGISTRY_SIZE), Exception):
            raise ops
        return getattr(ops, f"f{index}{suffix}")

    return find


def sizes_near(total, count, chance):
    """Sizes of which one makes the product about `total`."""
    sizes = []
    for _ in range(count - 1):
        sizes.append(chance.choice([n for n in LENGTHS if n * math.prod(sizes) <= total]))
    return chance.permutation([*sizes, -(-total // math.prod(sizes))])[:count]


def strided(array, chance):
    """A view with these values, whose axes lie in another order, and have gaps or run backwards."""
    order = chance.permutation(array.ndim).tolist()
    steps = tuple(slice(None, None, int(step)) for step in chance.choice([1, 1, 2, -1], array.ndim))
    moved = array.transpose(order)
    storage = np.zeros(
        [n * abs(s.step) for n, s in zip(moved.shape, steps, strict=True)], array.dtype
    )
    storage[steps] = moved
    return (
        gs.to_tensor(storage)[steps].transpose(np.argsort(order).tolist())
        if order
        else gs.to_tensor(array)
    )


def assert_close(actual, expected, tolerance):
    """To within a share of the largest element, since sums cancel."""
    scale = 1 + np.abs(expected).max(initial=0)
    assert_allclose(actual, expected, 0, tolerance * scale, equal_nan=False)


class Trial:
    """One call, in which only some inputs need a gradient and only some results get one."""

    def __init__(self, op, call, chance):
        self.op, self.call, self.chance, formula = op, call, chance, call.formula
        floats = [each.name for each in formula.inputs if each.kind == "float"]
        self.moves = {
            name: chance.normal(size=call.arrays[name].shape) for name in self.some(floats)
        }
        self.seeded = self.some([i for i, r in enumerate(formula.results) if r.kind == "float"])
        self.seeds = {}
        # A result in float32 also rounds the gradient that it gets.
        self.precision = 1e-6 if any(r.dtype == "float32" for r in formula.results) else 1e-10

    def some(self, items):
        return [each for each in items if self.chance.random() < 0.7] or items

    def run(self, dtype="float64", *, step=0, make=gs.to_tensor, op=None, create_graph=False):
        """The results, and the gradient of each input that needs one."""
        inputs = []
        for name, array in self.call.arrays.items():
            array = np.asarray(array + step * self.moves[name]) if name in self.moves else array
            tensor = make(array.astype(dtype) if array.dtype == "float64" else array).detach()
            tensor.stop_gradient = name not in self.moves
            inputs.append(tensor)
        self.leaves = [each for each in inputs if not each.stop_gradient]
        gs.seed(1)
        results = (op or self.op)(*inputs, **self.call.attributes)
        results = results if isinstance(results, tuple) else (results,)
        for index in self.seeded:
            if index not in self.seeds:
                self.seeds[index] = self.chance.normal(size=results[index].shape).astype("float32")
        # A result may depend on none of these inputs.
        used = [index for index in self.seeded if not results[index].stop_gradient]
        self.weights = {
            i: make(self.seeds[i].astype(results[i].numpy().dtype)).detach() for i in used
        }
        for weight in self.weights.values():
            weight.stop_gradient = not create_graph
        outputs = [results[index] for index in used]
        return results, gradients_of(outputs, self.leaves, [*self.weights.values()], create_graph)

    def arrays(self, *args, **options):
        return [[each.numpy() for each in group] for group in self.run(*args, **options)]

    def expected(self, dtype="float64"):
        """The value and the slope of each result. Raises Undefined."""
        call = self.call
        gs.seed(1)
        draws = [gs.rand(call.shape_along(like), dtype).numpy() for like in call.formula.draws]
        with np.errstate(divide="raise"):
            return evaluate(call, [each.astype("float64") for each in draws], self.moves)

    def check_first_order(self, **options):
        values, slopes = self.expected()
        results, gradients = self.arrays(**options)
        for at, (result, value) in enumerate(zip(results, values, strict=True)):
            if not self.call.formula.has_shapes:
                # A result may lack the row if, in this call, only reduced inputs have it.
                assert result.shape in (value.shape, self.call.loops, self.call.one_row)
                result, value = np.broadcast_arrays(result, value)
                first = tuple(map(slice, results[at].shape))
                slopes[at] = np.broadcast_to(slopes[at], value.shape)[first]
            assert result.shape == value.shape
            assert_close(result * 1.0, value * 1.0, self.precision)
        terms = [each * move for each, move in zip(gradients, self.moves.values(), strict=True)]
        slope = sum(np.sum(self.seeds[index] * slopes[index]) for index in self.seeded)
        scale = 1 + sum(np.abs(each).sum() for each in terms)
        assert abs(sum(map(np.sum, terms)) - slope) < 1e-10 * scale
        self.slopes = slopes
        return results, gradients

    def check_create_graph(self, gradients):
        _, recorded = self.run(create_graph=True)
        for each, fused in zip(recorded, gradients, strict=True):
            assert_close(each.numpy(), fused, 1e-8)
        return recorded

    def check_second_order(self, gradients):
        recorded = self.check_create_graph(gradients)
        pairs = [
            p for p in zip(recorded, self.moves.values(), strict=True) if not p[0].stop_gradient
        ]
        weights, count = self.weights, len(self.leaves)
        outputs, moves = [each for each, _ in pairs], [gs.to_tensor(move) for _, move in pairs]
        seconds = [
            g.numpy() for g in gradients_of(outputs, [*self.leaves, *weights.values()], moves)
        ]
        for index, second in zip(weights, seconds[count:], strict=True):
            assert_close(second, self.slopes[index], max(self.precision, 1e-8))
        nearby = [(step, self.arrays(step=step)[1]) for step in (1e-7, -1e-7)]
        for at, second in enumerate(seconds[:count]):
            # A kink can lie on only one side.
            errors = [np.abs((near[at] - gradients[at]) / step - second) for step, near in nearby]
            assert np.minimum(*errors).max(initial=0) < 1e-4 * (1 + np.abs(second).max(initial=0))

    def check_in_place(self, op, results, gradients):
        def overwriting(first, *others, **attributes):
            target = first * 1
            op(target, *others, **attributes)
            return target

        again = self.arrays(op=overwriting)
        for actual, expected in zip([*again[0], *again[1]], [*results, *gradients], strict=True):
            assert_close(actual, expected, 1e-10)

    def check_float32(self):
        values, _ = self.expected("float32")
        results, gradients = self.arrays("float32")
        for result, value in zip(results, values, strict=True):
            assert_close(*np.broadcast_arrays(result * 1.0, value * 1.0), 1e-3)
        # In float64, a formula would draw other numbers.
        if not self.call.formula.draws:
            for each, exact in zip(gradients, self.arrays()[1], strict=True):
                assert_close(each, exact, 2e-3 + 1e-6 * math.prod(self.call.loops) / each.size)


def gradients_of(outputs, leaves, seeds, create_graph=False):
    found = [None] * len(leaves)
    if outputs:
        found = gs.grad(outputs, leaves, seeds, create_graph=create_graph, allow_unused=True)
    return [
        gs.zeros_like(x) if each is None else each for each, x in zip(found, leaves, strict=True)
    ]


@pytest.mark.parametrize("index", range(COUNT))
def test_a_random_formula(op_of, index):
    formula, chance = draw_formula(SEED, index), np.random.default_rng([SEED, index])
    print(formula)
    # How many loops a call has, apart from the named axes.
    batch = (
        int(chance.integers(1, 3)) + (not formula.has_shapes) if formula.results[0].has_batch else 0
    )
    count = len(formula.axes) + batch

    def trial(sizes):
        call = draw_call(formula, chance, sizes[:count])
        print(call.loops, call.attributes, {name: a.shape for name, a in call.arrays.items()})
        return Trial(op_of(index), call, chance)

    def scattered(array):
        return strided(array, chance)

    for least, most in ((2, 4), (1, 3)):
        small = trial(chance.integers(least, most + 1, count))
        results, gradients = small.check_first_order()
        small.check_second_order(gradients)
        if formula.in_place:
            small.check_in_place(op_of(index, "_"), results, gradients)

    # A size that an attribute gives is not 0, or it could leave the other factor of its axis open.
    names = [""] * batch + formula.axes
    if emptied := [at for at, name in enumerate(names) if name not in formula.attributes]:
        empty = trial(
            [0 if at == loop else 2 for loop in [chance.choice(emptied)] for at in range(count)]
        )
        try:
            empty.check_create_graph(empty.check_first_order()[1])
        except Undefined:
            pass
        except ValueError as error:
            # Without `shapes`, a result made of inputs with one value for each row needs a row.
            assert "broadcast to nothing" in str(error) and not formula.has_shapes
            assert empty.call.loops != empty.call.one_row

    for make in (gs.to_tensor, scattered):
        medium = trial(sizes_near(int(chance.integers(100, 6000)), count, chance))
        results, gradients = medium.check_first_order(make=make)
        if formula.in_place:
            medium.check_in_place(op_of(index, "_"), results, gradients)
    medium.check_create_graph(gradients)
    try:
        medium.check_float32()
    except AssertionError:
        # Rounding takes a value across a jump now and then, but not in two calls running.
        trial(medium.call.loops).check_float32()

    if index % 3 == 0:
        large = trial(sizes_near(LARGE, count, chance))
        gs.set_num_threads(1)
        results, gradients = large.check_first_order()
        gs.set_num_threads(2)
        again = large.arrays()
        for actual, expected in zip([*again[0], *again[1]], [*results, *gradients], strict=True):
            assert_array_equal(actual, expected)
