"""A size or a value that Python reads is replayed or guarded, and never baked in."""

import math
import operator
import re
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith.static import InputSpec


def rows(count):
    return gs.arange(count * 6.0).reshape([count, 3, 2]) if count else gs.zeros([0, 3, 2])


def written(x, index, value):
    y = x.clone()
    y[index] = value
    return y


FOLLOWED = {
    "divisor": lambda x: x.sum() / x.shape[0],
    "reciprocal": lambda x: x * (1.0 / x.shape[0]),
    "root": lambda x: x * x.shape[0] ** -0.5,
    "on the left": lambda x: x.shape[0] - x,
    "NumPy's number": lambda x: x * (x.shape[0] * np.float64(2)),
    "elements": lambda x: x.sum() / x.size + x.numel(),
    "product": lambda x: x.reshape([math.prod(x.shape)]),
    "NumPy's product": lambda x: x.reshape([x.shape[0], np.prod(x.shape[1:])]),
    "of a result": lambda x: gs.ones(gs.concat([x, x]).shape),
    "bare int": lambda x: gs.eye(x.shape[0]),
    "attribute": lambda x: x.scale(x.shape[0], bias=-x.shape[0]),
    "keyword": lambda x: gs.full(fill_value=x.shape[0], shape=[x.shape[0] + 1]),
    "arange": lambda x: gs.arange(x.shape[0]),
    "floats": lambda x: F.interpolate(x[None], scale_factor=[x.shape[0] / 1, 1.0]),
    "slice": lambda x: x[x.shape[0] // 2 :, : x.shape[0] % 3],
    "backward slice": lambda x: x[x.shape[0] - 1 :: -2],
    "index": lambda x: x[x.shape[0] - 1],
    "slice beside an array": lambda x: x[x.shape[0] - 2 :, [0, 2]],
    "list index": lambda x: x[[0, x.shape[0] - 1]],
    "tensor of sizes": lambda x: gs.to_tensor([[1, x.shape[0]], [x.size, 4]]),
    "shape tensor": lambda x: gs.zeros(gs.shape(x)) + gs.numel(x),
    "item of a shape tensor": lambda x: x.reshape([gs.shape(x)[0], -1]),
    "tensor as a bound": lambda x: x[: (x > 6).sum() // 6],
    "tensor as an index": lambda x: x[x.sum([1, 2]).argmax()],
    "tensor as a number": lambda x: x.scale(x.max()),
    "copy": lambda x: gs.to_tensor(x, "float64"),
    "list of tensors": lambda x: gs.to_tensor([x.sum(), 1, x.max()]),
    "mask": lambda x: x[x > 2].sum() / x[x > 2].shape[0],
    "nonzero": lambda x: gs.ones([gs.nonzero(x % 4).shape[0]]),
    "unique": lambda x: gs.ones(gs.unique(x // 2).shape),
    "assigned size": lambda x: written(x, (0, 0), x.shape[0]),
    "assigned to a slice": lambda x: written(x, slice(x.shape[0] // 2, None), x[:1] * 7),
    "assigned to a mask": lambda x: written(x, x > 3, x[x > 3] * 2),
    "assigned list": lambda x: written(x, (..., 0, slice(None)), [x.sum(), x.shape[0]]),
    "squeezed": lambda x: x.squeeze() * 2,
}


@pytest.mark.parametrize("case", FOLLOWED)
def test_a_saved_program_follows(case, saved):
    function = FOLLOWED[case]
    loaded = saved(function, [None, 3, 2])
    for count in (1, 3, 5):
        np.testing.assert_array_equal(loaded(rows(count)), function(rows(count)), strict=True)


def test_the_mean_over_a_batch_of_ones_is_the_same_at_any_size(saved):
    loaded = saved(lambda x: x.sum() / x.shape[0], [None, 3, 2])
    assert [loaded(gs.ones([count, 3, 2])).item() for count in (1, 5)] == [6, 6]


GUARDED = {
    "if": lambda x: x + 1 if x.shape[0] > 3 else x - 1,
    "equality": lambda x: x * (x.shape == [2, 3, 2]),
    "range": lambda x: sum(x[i] for i in range(x.shape[0])),
    "len": lambda x: x * len(x),
    "loop": lambda x: sum(x),
    "int": lambda x: x * int(x.shape[0]),
    "math": lambda x: x * math.sqrt(x.shape[0]),
    "NumPy": lambda x: x * float(np.log(x.shape[0])),
    "NumPy's array": lambda x: gs.to_tensor(np.ones(x.shape)),
    "max": lambda x: x * max(x.shape[0], 4),
    "key": lambda x: x * {2: 7, 5: 9}[x.shape[0]],
    "text": lambda x: x * int(f"{x.shape[0]}"),
    "repeated list": lambda x: gs.to_tensor([1] * x.shape[0]),
    "shift": lambda x: x * (1 << x.shape[0]),
    "step": lambda x: x[:, :: x.shape[0]],
    "flag": lambda x: x.sum(0, keepdim=x.shape[0] % 2),
    "parts": lambda x: gs.add_n(gs.unbind(x)),
    "rank": lambda x: x * x[: x.shape[0] - 1].squeeze().ndim,
    "strides": lambda x: x * x.transpose([1, 2, 0]).contiguous().strides[0],
    "truth": lambda x: x + 1 if x.max() > 20 else x - 1,
    "item": lambda x: x * x.max().item(),
    "float": lambda x: x * float(x.max()),
    "tolist": lambda x: x * x.max([0, 1]).tolist()[0],
    "numpy": lambda x: gs.to_tensor(np.sin(x.numpy())),
    "NumPy's function": lambda x: x * np.max(x),
    "in": lambda x: x * (25 in x),
}


@pytest.mark.parametrize("case", GUARDED)
def test_a_saved_program_raises_with_the_line(case, saved):
    function = GUARDED[case]
    loaded = saved(function, InputSpec([None, 3, 2], example=rows(2)))
    np.testing.assert_array_equal(loaded(rows(2)), function(rows(2)), strict=True)
    line = re.escape(f"test_sizes.py:{function.__code__.co_firstlineno} ")
    where = "" if case.startswith("NumPy's") else line  # Those lines are NumPy's own.
    with pytest.raises(RuntimeError, match=f"does not hold.*{where}depended on a size or a value"):
        loaded(rows(5))


@pytest.mark.parametrize("case", GUARDED | FOLLOWED)
def test_to_static_gives_what_the_function_does(case):
    function = (GUARDED | FOLLOWED)[case]
    recorded = gs.jit.to_static(function, [InputSpec([None, 3, 2])])
    for count in (2, 5, 2, 5):
        np.testing.assert_array_equal(recorded(rows(count)), function(rows(count)), strict=True)


def test_a_comparison_holds_for_all_sizes_on_its_side(saved):
    loaded = saved(GUARDED["if"], InputSpec([None, 3, 2], example=rows(4)))
    np.testing.assert_array_equal(loaded(rows(9)), rows(9) + 1)


def test_a_fixed_size_is_an_int_and_an_open_one_is_not(saved):
    kinds = []

    def note(x):
        kinds.append([isinstance(size, int) for size in x.shape + (x + 1).shape[:1]])

    saved(note, [None, 3, 2])
    saved(note, [2, 3, 2])
    assert kinds == [[False, True, True, False]] * 2 + [[True] * 4] * 2


def test_a_returned_size_is_a_number(saved):
    loaded = saved(lambda x: {"sizes": x.shape, "half": x.shape[0] / 2}, [None, 3, 2])
    assert loaded(rows(5)) == {"sizes": [5, 3, 2], "half": 2.5}
    assert type(loaded(rows(5))["sizes"][0]) is int


def test_a_size_that_outlives_its_recording_is_its_number(saved):
    kept = []
    saved(lambda x: kept.append(x.shape[0]), InputSpec([None, 3, 2], example=rows(4)))
    assert (kept[0] * 2, gs.ones([kept[0]]).shape, kept[0] == 4) == (8, [4], True)


OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv]
OPERATORS += [operator.mod, operator.pow]
NUMBERS = st.integers(-9, 9) | st.floats(-9, 9).map(lambda value: round(value, 2))


@given(st.sampled_from(OPERATORS), NUMBERS, st.integers(-4, 5), st.booleans())
def test_arithmetic_on_a_size_is_pythons(operation, number, value, reflected):
    def function(size):
        return operation(number, size - 4) if reflected else operation(size - 4, number)

    def replayed():
        spec = InputSpec([None], example=gs.ones([7]))
        program = gs.jit.to_static(lambda x: function(x.shape[0]), [spec]).main_program
        return gs._C._run_program(program._contents().core, [gs.ones([value + 4])], [], None)[0]

    try:
        expected = function(value + 4)
        function(7)
    except ZeroDivisionError:
        with pytest.raises(ZeroDivisionError):
            replayed()
        return
    if not isinstance(expected, complex):
        assert repr(replayed()) == repr(expected)


def test_a_failed_guard_leaves_the_state_and_the_random_stream_as_they_were(saved):
    class Counting(gs.nn.Layer):
        def __init__(self):
            super().__init__()
            self.norm = gs.nn.BatchNorm1D(3)
            self.register_buffer("calls", gs.zeros([]))

        def forward(self, x):
            self.calls.add_(1)
            x[0] = 5
            y = F.dropout(self.norm(x))
            return y if x.shape[0] < 4 else -y

    loaded, x = saved(Counting(), [None, 3, 2]).train(), rows(6)
    before = {key: each.tolist() for key, each in loaded.state_dict().items()}, gs.get_rng_state()
    with pytest.raises(RuntimeError, match="was True is now 6 < 4"):
        loaded(x)
    after = {key: each.tolist() for key, each in loaded.state_dict().items()}, gs.get_rng_state()
    assert after == before and x.tolist() == rows(6).tolist() and x.inplace_version == 0


def set_gradient(w, x):
    w.grad = gs.ones([2])
    w.grad.add_(5)


def scale_gradient(w, x):
    (w * 1).sum().backward()
    w.grad.scale_(10)


EFFECTS = {
    "assigned gradient": set_gradient,
    "written gradient": scale_gradient,
    "cleared gradient": lambda w, x: w.clear_grad(False),
    "frozen parameter": lambda w, x: setattr(w, "stop_gradient", True),
    "frozen input": lambda w, x: setattr(x, "stop_gradient", True),
    "backward": lambda w, x: (w.sum() * x).sum().backward(retain_graph=True),
    "write with a history": lambda w, x: x.multiply_(w.sum()),
    "write to a view": lambda w, x: x[:1].multiply_(w.sum()),
}


@pytest.mark.parametrize("effect", EFFECTS)
def test_a_failed_guard_takes_back_gradients_flags_and_histories(effect, saved, leaf):
    class Changing(gs.nn.Layer):
        def __init__(self):
            super().__init__()
            self.w = gs.nn.Parameter(gs.to_tensor([2.0, 3.0]))

        def forward(self, x):
            EFFECTS[effect](self.w, x)
            return x * 1 if x.shape[0] < 3 else -x

    loaded, source = saved(Changing(), [None]), leaf([1.0, 1.0, 1.0], "float32")
    loaded.w.sum().backward()
    x, gradient = source * 7, loaded.w.grad
    with pytest.raises(RuntimeError, match="does not hold"):
        loaded(x)
    assert loaded.w.grad is gradient and gradient.tolist() == [1, 1] and source.grad is None
    (x.sum() + loaded.w.sum()).backward()
    assert (source.grad.tolist(), loaded.w.grad.tolist()) == ([7, 7, 7], [2, 2])


def test_a_failed_guard_takes_back_that_an_input_became_a_leaf(saved):
    def function(x):
        x.stop_gradient = False
        return x * len(x)

    with pytest.raises(RuntimeError, match="does not hold"):
        saved(function, [None])(x := gs.ones([3]))
    assert x.stop_gradient


def test_a_failed_guard_takes_back_that_a_write_severed_a_view(saved, leaf):
    def function(h):
        return h.scale_(2.0) * len(h)

    x = leaf([1.0, 2.0, 3.0], "float32")
    h = -x
    view = h[:2]
    h.stop_gradient = True
    with pytest.raises(RuntimeError, match="does not hold"):
        saved(function, [None])(h)
    h.stop_gradient = False
    h.scale_(10.0)
    view.sum().backward()
    assert x.grad.tolist() == [-10, -10, 0]


def test_a_failed_guard_gives_no_thread_its_random_numbers_again(saved):
    loaded = saved(lambda x: (x + gs.rand([300, 300])).sum() * len(x), [None, 1, 1])
    stop, drawn = threading.Event(), []

    def draw():
        while not stop.is_set():
            drawn.append(tuple(gs.rand([4]).tolist()))

    (other := threading.Thread(target=draw)).start()
    for _ in range(10):
        with pytest.raises(RuntimeError, match="does not hold"):
            loaded(gs.ones([3, 1, 1]))
    stop.set()
    other.join()
    assert len(set(drawn)) == len(drawn)
