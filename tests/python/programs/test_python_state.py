"""The Python around the ops: `to_static` runs it, and `jit.save` refuses what it cannot keep."""

import cProfile
import io
import itertools
import queue
import random
import sys
import threading
from collections import deque
from dataclasses import dataclass
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.jit import to_static

GAIN, STEPS = 1, 0


@dataclass(slots=True)
class Settings:
    gain: int = 1


def read_gain():
    return GAIN


def count_step():
    global STEPS
    STEPS += 1
    return STEPS


class World(nn.Layer):
    """Reads some of the state that Python has. A reader in `MOVING` changes with each call."""

    STILL = ("config", "slots", "dict", "array", "long list", "global", "closure", "attribute")
    MOVING = ("random", "rare", "numpy", "generator", "counter", "late", "global counter", "cycle")

    def __init__(self, readers, wrap):
        super().__init__()
        config, slots, table = SimpleNamespace(gain=1), Settings(), {"deep": {"gain": 1}}
        array, long_list, enclosed = np.ones(3), [1] * 100, 1
        generator, cycle = np.random.default_rng(0), itertools.cycle([1, 1, 1, 2])
        self.gain, self.calls = 1, 0

        def change(value):
            nonlocal enclosed
            config.gain = slots.gain = table["deep"]["gain"] = array[1] = long_list[70] = value
            enclosed = self.gain = value

        def count():
            self.calls += 1
            return self.calls

        known = {
            "config": lambda: config.gain,
            "slots": lambda: slots.gain,
            "dict": lambda: table["deep"]["gain"],
            "array": lambda: array[1],
            "long list": lambda: long_list[70],
            "global": read_gain,
            "closure": lambda: enclosed,
            "attribute": lambda: self.gain,
            "random": lambda: random.random(),
            "rare": lambda: 1 + (random.random() < 0.1),
            "numpy": lambda: np.random.rand(),
            "generator": lambda: 1 + (generator.random() < 0.1),
            "counter": count,
            "late": lambda: 1 + (count() > 5),
            "global counter": lambda: 1 + count_step() // 4,
            "cycle": lambda: next(cycle),
        }
        self.change, chosen = change, [known[name] for name in readers]
        self.forward = wrap(lambda x: x * sum(i * read() for i, read in enumerate(chosen, 1)))


def history(seed, wrap, save, monkeypatch):
    """The results of a random script. With `save`, also those of programs that were just saved."""
    script, module = random.Random(seed), sys.modules[__name__]
    readers = script.sample(World.STILL, 3) + script.sample(World.MOVING, seed % 2)
    monkeypatch.setattr(module, "GAIN", 1)
    monkeypatch.setattr(module, "STEPS", 0)
    random.seed(seed)
    np.random.seed(seed)
    world, found = World(readers, wrap), []
    for _ in range(8):
        if script.random() < 0.5:
            world.change(value := script.randrange(2, 9))
            module.GAIN = value + 1
        x, loaded = gs.full([2], script.randrange(1, 5)), None
        if script.random() < 0.3 and save is not None:
            try:
                loaded = save(world, [2])
            except RuntimeError as error:
                assert seed % 2, error
            else:
                assert not seed % 2, readers
        found.append(world(x).tolist())
        if loaded is not None:
            assert loaded(x).tolist() == found[-1]
    return found


@pytest.mark.parametrize("seed", range(40))
def test_any_change_of_python_state_gives_the_codes_result_or_an_error(seed, saved, monkeypatch):
    expected = history(seed, lambda function: function, None, monkeypatch)
    assert history(seed, to_static, saved, monkeypatch) == expected


@pytest.mark.parametrize("reader", World.STILL)
def test_to_static_reads_the_state_of_each_call(reader, monkeypatch):
    world, x = World([reader], to_static), gs.ones([])
    assert world(x).item() == 1
    world.change(5)
    monkeypatch.setattr(sys.modules[__name__], "GAIN", 5)
    assert world(x).item() == 5


def test_to_static_has_the_effects_of_each_call(tmp_path):
    @to_static
    def step(x):
        gs.save({"x": x}, tmp_path / "last")
        return x * random.random()

    results = [step(gs.full([], value)).item() for value in (1.0, 1.0, 3.0)]
    assert gs.load(tmp_path / "last")["x"].item() == 3 and results[0] != results[1]


def test_to_static_runs_hooks_py_layers_and_optimizers_without_a_word(leaf):
    class Steep(gs.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, gradient: gradient * 10)

    w = leaf([0.0])
    optimizer = gs.optimizer.SGD(1.0, parameters=[w])

    @to_static
    def step(x):
        y = Steep.apply(w * x)
        y.register_hook(lambda gradient: gradient * 3)
        y.backward()
        optimizer.step()
        optimizer.clear_grad()

    for value in (1.0, 2.0):
        step(gs.to_tensor([value], "float64"))
    assert w.item() == -90


@pytest.mark.parametrize("reader", World.MOVING)
def test_a_save_refuses_changing_state_and_restores_it(reader, saved, tmp_path, monkeypatch):
    def results(saves):
        random.seed(1)
        np.random.seed(1)
        monkeypatch.setattr(sys.modules[__name__], "STEPS", 0)
        world = World([reader], to_static)
        if saves:
            with pytest.raises(RuntimeError, match=r"random numbers|from call to call"):
                saved(world, [1])
            assert not list(tmp_path.iterdir())
        return [world(gs.ones([1])).item() for _ in range(12)]

    assert results(True) == results(False)


class Stateful(nn.Layer):
    total = 0

    def __init__(self, step, **attributes):
        super().__init__()
        self.step = step
        vars(self).update(attributes)

    def forward(self, x):
        self.step(self, x)
        return x * 2


def bump(holder):
    holder["n"] += 1


def count_in_class(layer, x):
    Stateful.total += 1


def count_in_object(layer, x):
    layer.held.gain += 1


MOVES = {
    "int": (lambda layer, x: setattr(layer, "held", layer.held + 1), lambda: 0),
    "flag": (lambda layer, x: setattr(layer, "held", not layer.held), lambda: False),
    "dict": (lambda layer, x: bump(layer.held["in"]), lambda: {"in": {"n": 0}}),
    "list": (lambda layer, x: layer.held.append(1), lambda: [0] * 100),
    "set": (lambda layer, x: layer.held.add(len(layer.held)), set),
    "array": (lambda layer, x: layer.held.__iadd__(1), lambda: np.zeros(2)),
    "slots": (count_in_object, Settings),
    "namespace": (count_in_object, lambda: SimpleNamespace(gain=0)),
    "class": (count_in_class, lambda: None),
    "window": (lambda layer, x: layer.held.append(x), lambda: deque([gs.zeros([1])] * 9, 9)),
    "schedule": (lambda layer, x: layer.held.step(), lambda: gs.optimizer.lr.StepDecay(1.0, 50)),
    "Random": (lambda layer, x: layer.held.choice([1, 2]), lambda: random.Random(0)),
    "RandomState": (lambda layer, x: layer.held.randn(), lambda: np.random.RandomState(0)),
    "SystemRandom": (lambda layer, x: random.SystemRandom().random(), lambda: None),
    "unseeded RandomState": (lambda layer, x: np.random.RandomState().rand(), lambda: None),
    "unseeded": (lambda layer, x: np.random.default_rng().random(), lambda: None),
}


def shown(value):
    if isinstance(value, np.random.RandomState | random.Random):
        return value.random()
    return value.state_dict() if hasattr(value, "state_dict") else repr(value)


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("kind", MOVES)
def test_state_that_reaches_no_op_yet_is_refused_and_put_back(kind, is_shared, saved):
    step, make = MOVES[kind]
    layer = Stateful(step, held=make())
    shared = layer.held if is_shared else None
    with pytest.raises(RuntimeError, match=r"random numbers|from call to call"):
        saved(layer, [1])
    assert shown(layer.held) == shown(make()) and Stateful.total == 0
    assert shared is None or layer.held is shared


def test_a_large_array_is_put_back_too(saved):
    def remember(layer, x):
        layer.held[layer.count] = 7
        layer.count += 1

    layer = Stateful(remember, held=np.zeros(3_000_000), count=0)
    with pytest.raises(RuntimeError, match="from call to call"):
        saved(layer, [1])
    assert not layer.held.any()


def first_of(items):
    for each in items:
        return each


ADVANCES = {
    "count": (lambda layer, x: first_of(layer.held), itertools.count),
    "bound": (lambda layer, x: layer.held(), lambda: itertools.count().__next__),
    "list": (lambda layer, x: [*itertools.islice(layer.held, 1)], lambda: iter([0] * 99)),
    "generator": (lambda layer, x: first_of(layer.held), lambda: (0 for _ in range(99))),
    "file": (lambda layer, x: layer.held.readline(), lambda: io.StringIO("0\n" * 99)),
}


@pytest.mark.parametrize("kind", ADVANCES)
def test_an_iterator_is_refused_however_it_is_advanced(kind, saved):
    step, make = ADVANCES[kind]
    with pytest.raises(RuntimeError, match="changes the iterator 'held'"):
        saved(Stateful(step, held=make()), [1])


def test_a_counter_of_the_thread_is_refused(saved):
    (local := threading.local()).gain = 0
    with pytest.raises(RuntimeError, match="changes 'gain'"):
        saved(Stateful(count_in_object, held=local), [1])
    assert local.gain == 0


def test_a_cache_that_must_grow_asks_for_a_call(saved):
    def grow(layer, x):
        if layer.length < 4:
            layer.length, layer.table = 4, gs.arange(4.0)
        return x + layer.table

    layer = Stateful(grow, length=2, table=gs.arange(2.0))
    with pytest.raises(RuntimeError, match="by one call first"):
        saved(layer, [4])
    layer(gs.ones([4]))
    saved(layer, [4])


def test_a_config_object_may_raise_anything_for_a_name_that_it_lacks(saved):
    class Config:
        __slots__ = ("unset", "values")

        def __getattr__(self, name):
            return self.values[name]

    (config := Config()).values = {"gain": 3}
    assert saved(lambda x: x * config.gain, [1])(gs.ones([1])).item() == 3


def test_containers_can_be_sliced_and_are_left_as_they_were(saved):
    class Sliced(nn.Layer):
        def __init__(self):
            super().__init__()
            self.blocks = nn.LayerList([nn.Tanh(), nn.Linear(2, 2), nn.Sigmoid()])

        def forward(self, x):
            assert len(self.blocks) == 3
            (other := threading.Thread(target=len, args=[self.blocks])).start()
            other.join()
            return nn.Sequential(*self.blocks[1:])[:1](x)

    layer, x = Sliced(), gs.randn([2])
    assert saved(layer, [2])(x).tolist() == layer.blocks[1](x).tolist()
    assert len(layer.blocks) == 3


def test_a_draw_is_refused_where_the_code_catches_the_error(saved):
    def stubborn(x):
        try:
            return x * random.random()
        except RuntimeError:
            return x

    with pytest.raises(RuntimeError, match="random numbers"):
        saved(stubborn, [1])


def test_a_mode_that_draws_raises_when_it_is_used(saved):
    class Skipping(nn.Layer):
        def forward(self, x):
            return x if self.training and random.random() < 0.01 else x + 1

    loaded = saved(Skipping().eval(), [1])
    assert loaded(gs.ones([1])).item() == 2
    with pytest.raises(RuntimeError, match=r"train\(\): the code draws random numbers"):
        loaded.train()(gs.ones([1]))


STEADY = {
    "a tensor for a look": lambda layer, x: setattr(layer, "last", {"x": [x + 1], "n": x.shape}),
    "an item": lambda layer, x: layer.held.update(last=x * 3),
    "a flag": lambda layer, x: setattr(layer, "was_called", True),
    "seeded in the call": lambda layer, x: np.random.default_rng(0).random(),
    "a RandomState of the call": lambda layer, x: np.random.RandomState(0).rand(),
    "a Random of the call": lambda layer, x: random.Random(0).random(),
    "an iterator of the call": lambda layer, x: next(iter(layer.held), None),
    "a layer of the call": lambda layer, x: nn.Softmax()(x),
    "a hook of the call": lambda layer, x: layer.register_forward_hook(print).remove(),
}


@pytest.mark.parametrize("kind", STEADY)
def test_what_each_call_does_alike_is_saved_and_leaves_no_trace(kind, saved):
    layer = Stateful(STEADY[kind], held=(held := {}))
    before = dict(vars(layer))
    assert saved(layer, [None])(gs.ones([3])).tolist() == [2, 2, 2]
    assert vars(layer) == before and not held


def test_a_hook_and_its_layer_meet_in_the_same_dict(saved):
    class Tapped(nn.Layer):
        def __init__(self):
            super().__init__()
            self.inner, self.taps = nn.Tanh(), (taps := {})
            self.inner.register_forward_hook(lambda _, x, y: taps.update(y=y))

        def forward(self, x):
            return self.inner(x) + self.taps["y"]

    (layer := Tapped())(gs.zeros([1]))
    assert saved(layer, [1])(x := gs.ones([1])).item() == layer(x).item()


def test_a_table_that_is_cached_outside_the_layer_is_saved_and_a_memory_is_not(saved):
    positions, first = cache(lambda count: gs.arange(count) * 2.0), {}
    loaded = saved(lambda x: x + positions(x.shape[0]), [None])
    assert loaded(gs.ones([2])).tolist() == [1, 3]
    with pytest.raises(RuntimeError, match="keeps tensors from call to call"):
        saved(lambda x: x - first.setdefault("seen", x * 1), [2])
    assert not first


def test_attributes_that_are_not_in_the_dict_of_a_layer_stay_too(saved):
    class Slotted(nn.Layer):
        __slots__ = ("calls",)

        def forward(self, x):
            self.calls += 1
            return x

    class Bypassing(nn.Layer):
        def forward(self, x):
            object.__setattr__(self, "calls", self.calls + 1)
            return x

    for layer, text in ((Slotted(), "changes 'calls'"), (Bypassing(), "object.__setattr__")):
        layer.calls = 0
        with pytest.raises(RuntimeError, match=text):
            saved(layer, [1])
        assert layer.calls == 0


def test_a_log_outside_the_layer_is_written_like_a_print(saved):
    log = []
    assert saved(lambda x: log.append("called") or x, [1])(gs.ones([1])).item() == 1
    assert log == ["called"] * 2


def test_a_profiler_goes_on_after_a_save(saved):
    with cProfile.Profile() as profile:
        saved(nn.Tanh(), [1])
        read_gain()
    assert read_gain.__code__ in [each.code for each in profile.getstats()]


def test_another_thread_sees_nothing_of_a_save(saved):
    """That thread runs in the middle of each recording, in both modes."""
    scratch, main, seen = gs.zeros([]), threading.get_ident(), []

    def meanwhile():
        drawn = gs.rand([]).item(), random.random(), np.random.rand()
        seen.append((model(x).tolist(), model.training, scratch.item(), *drawn))

    def pause(job, layer, inputs, output):
        if threading.get_ident() == main:
            layer.mark = scratch.add_(1)
            (other := threading.Thread(target=job)).start()
            other.join()

    def draws():
        gs.seed(2)
        random.seed(2)
        np.random.seed(2)

    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1D(2), nn.Dropout()).eval()
    x = gs.randn([3, 2])
    draws()
    for _ in range(4):
        meanwhile()
    expected, state = seen[:], [each.tolist() for each in model.state_dict().values()]
    model[2].register_forward_hook(partial(pause, meanwhile))
    seen.clear()
    draws()
    saved(model, [None, 2])
    assert seen == expected and not hasattr(model[2], "mark")
    assert [each.tolist() for each in model.state_dict().values()] == state


def test_what_another_thread_does_during_a_save_stays(saved, leaf):
    w, config = leaf([1.0], "float32"), SimpleNamespace(gain=2, step=0)

    def train():
        (w * 3).backward()
        layer.steps += 1
        config.step += 1

    def pause(layer, x):
        (x * w * layer.config.gain).backward()
        (other := threading.Thread(target=train)).start()
        other.join()

    layer = Stateful(pause, config=config, steps=0)
    saved(layer, [1])
    assert (layer.steps, config.step, w.grad.item()) == (4, 4, 12)


def test_what_another_thread_does_to_a_container_that_the_code_reads_stays(saved):
    config = {"gain": 2, "step": 0, "losses": []}
    asks, answers = queue.Queue(), queue.Queue()

    def train():
        while asks.get():
            config["step"] += 1
            config["losses"].append(0.5)
            answers.put(None)

    def scale(x):
        asks.put(True), answers.get()
        return x * config.get("gain")

    (other := threading.Thread(target=train)).start()
    try:
        assert saved(scale, [1])(gs.ones([1])).item() == 2
        assert (config["step"], config["losses"]) == (2, [0.5] * 2)
        counts = {"n": 0}
        for change in (lambda: config["losses"].insert(0, 1), lambda: bump(counts)):
            with pytest.raises(RuntimeError, match="from call to call"):
                saved(lambda x, change=change: change() or x, [1])
    finally:
        asks.put(False)
        other.join()
