"""`to_static` and the Python around the ops: what it watches, and when it runs the code."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.jit import to_static


class Cube(gs.autograd.PyLayer):
    forward = staticmethod(lambda ctx, x: x**3)
    backward = staticmethod(lambda ctx, gradient: gradient * 100)


def hooked(x, kept):
    y = x * 1
    y.register_hook(lambda gradient: gradient * 100)
    return y


def caught(x, kept):
    try:
        return x.reshape([7])
    except ValueError:
        return x * 100


UNREPEATABLE = {
    "PyLayer": lambda x, kept: Cube.apply(x),
    "gradient hook": hooked,
    "recompute": lambda x, kept: gs.autograd.recompute(lambda v: v * 100, x),
    "seed": lambda x, kept: gs.seed(1) or x * 100,
    "sharing of memory": lambda x, kept: gs.from_dlpack(x.detach()) * 0 + x * 100,
    "raised an error": caught,
    "changes a list": lambda x, kept: kept.append(1) or x * 100,
}


@pytest.mark.parametrize("reason", UNREPEATABLE)
def test_what_a_program_cannot_repeat_runs_as_python_with_one_warning(reason, leaf):
    recorded, x = to_static(UNREPEATABLE[reason]), leaf([2.0])
    with pytest.warns(RuntimeWarning, match=f"runs as plain Python.*{reason}"):
        recorded(x, kept := []).backward()
    recorded(x, []).backward()
    assert x.grad.item() == 200 and recorded.program_count == 0
    assert kept == [1] * (reason == "changes a list")


def test_a_result_that_the_function_keeps_is_kept_in_each_call():
    kept = []
    recorded = to_static(lambda x: kept.append(x * 2) or kept[-1])
    with pytest.warns(RuntimeWarning, match="keeps a tensor"):
        recorded(gs.to_tensor(1))
    recorded(gs.to_tensor(2))
    assert [each.item() for each in kept] == [2, 4]


def test_an_optimizer_inside_counts_its_steps(leaf):
    def trained(wrap):
        w = leaf([1.0])
        optimizer = gs.optimizer.Adam(0.1, parameters=[w])
        step = wrap(lambda x: ((w * x).square().backward(), optimizer.step(), w.clear_grad()))
        for value in (1.0, 2.0, 3.0):
            step(gs.to_tensor([value], "float64"))
        return w.item()

    with pytest.warns(RuntimeWarning, match="optimizer"):
        assert trained(to_static) == trained(lambda function: function)


def test_a_count_in_python_goes_on():
    class Counting(nn.Layer):
        calls = 0

        @to_static
        def forward(self, x):
            self.calls += 1
            return x * self.calls

    layer = Counting()
    assert [layer(gs.ones([])).item() for _ in range(3)] == [1, 2, 3]


def test_objects_and_lists_that_a_layer_holds_are_watched():
    class Holding(nn.Layer):
        def __init__(self):
            super().__init__()
            self.config, self.factors = SimpleNamespace(shift=1, counts=False), [2]
            self.cache = SimpleNamespace(rows=gs.zeros([3]), used=0)

        @to_static
        def forward(self, x):
            if self.config.counts:
                self.cache.rows[self.cache.used] = x
                self.cache.used += 1
            return x * self.factors[0] + self.config.shift

    layer, x = Holding(), gs.ones([])
    seen = [layer(x).item()]
    layer.config.shift = 5
    seen.append(layer(x).item())
    layer.factors[0] = 3
    assert [*seen, layer(x).item()] == [3, 7, 8]
    layer.config.counts = True
    for value in (4.0, 5.0, 6.0):
        layer(gs.to_tensor(value))
    assert layer.cache.rows.tolist() == [4, 5, 6]


def test_effects_before_a_failed_guard_happen_once():
    def function(x, total):
        total.add_(gs.rand([]))
        return total * (1 if x.sum() > 0 else -1)

    found = []
    for each in (function, to_static(function)):
        gs.seed(0)
        total = gs.zeros([])
        found.append([each(gs.to_tensor(sign), total).item() for sign in (1, -1, 1, -1)])
    assert found[0] == found[1]


def test_a_function_that_never_repeats_stops_being_recorded():
    recorded = to_static(lambda x: x * x.item())
    with pytest.warns(RuntimeWarning, match="keep changing"):
        assert [recorded(gs.to_tensor(i)).item() for i in range(30)] == [i * i for i in range(30)]
    assert recorded.program_count == 0


def test_the_function_gets_to_catch_an_error_that_a_replay_meets():
    @to_static
    def pick(x, i):
        try:
            return x[i]
        except IndexError:
            return -x[:1]

    assert pick(gs.ones([3]), gs.to_tensor([1])).item() == 1
    with pytest.warns(RuntimeWarning, match="raised an error"):
        assert pick(gs.ones([3]), gs.to_tensor([7])).item() == -1


def test_an_argument_that_is_kept_in_an_attribute_is_that_tensor(leaf):
    class Summing(nn.Layer):
        total = None

        @to_static
        def forward(self, x):
            self.total = x if self.total is None else self.total + x
            return self.total * 1

    layer, first = Summing(), leaf(1.0)
    layer(first)
    assert layer.total is first
    assert [layer(leaf(1.0)).item() for _ in range(4)] == [2, 3, 4, 5]
    layer.total.backward()
    assert first.grad.item() == 1


@pytest.mark.parametrize(
    "question",
    [
        lambda a, b: a.is_contiguous(),
        lambda a, b: a.is_leaf,
        lambda a, b: a is not b,
    ],
)
def test_what_python_asks_of_a_tensor_is_guarded(question, leaf):
    recorded, x = to_static(lambda a, b: a * question(a, b)), leaf([[1.0, 1], [1, 1]])
    other = (x * 1).T
    assert [recorded(*pair).sum().item() for pair in ((x, x * 1), (other, other))] == [4, 0]


@dataclass(slots=True)
class Settings:
    factor: int = 1


def test_other_ways_to_reach_python_state_are_watched():
    class Reading(nn.Layer):
        shift = 0

        def __init__(self):
            super().__init__()
            self.schedule, self.recent = gs.optimizer.lr.StepDecay(1.0, 1, 0.5), deque([0])

        def compute(self, x, settings):
            return x * self.schedule() * settings.factor + self.shift + self.recent[-1]

    layer, settings, x = Reading(), Settings(), gs.ones([])
    method = layer.compute
    functions = [
        to_static(partial(method, settings=settings)),
        partial(to_static(lambda x, given: method(x, given)), given=settings),
    ]
    for change in (
        list,
        layer.schedule.step,
        lambda: setattr(Reading, "shift", 3),
        lambda: layer.recent.append(5),
        lambda: setattr(settings, "factor", 7),
    ):
        change()
        assert [each(x).item() for each in functions] == [method(x, settings).item()] * 2
