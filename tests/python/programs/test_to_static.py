"""A function of `to_static` does what the plain one does, whatever changes around it."""

import copy
import gc
import pickle
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn
from gradsmith.jit import to_static
from gradsmith.static import InputSpec

same = np.testing.assert_array_equal


class Busy(nn.Layer):
    """With buffers, dropout, in-place ops and assignment."""

    def __init__(self):
        super().__init__()
        self.first, self.norm = nn.Linear(4, 6), nn.BatchNorm1D(6)
        self.drop, self.last = nn.Dropout(0.3), nn.Linear(6, 2)
        self.register_buffer("total", gs.zeros([]))
        self.register_buffer("average", gs.zeros([6]))
        self.factor = 2.0

    def forward(self, x):
        h = self.drop(self.norm(self.first(x))) * self.factor
        h[:, 1] = h[:, 0] * 3
        h[:, 2:].tanh_()
        self.total += x.shape[0]
        self.average = 0.9 * self.average + 0.1 * h.detach().mean(0)
        return self.last(h + self.average) / x.shape[0]


class Decorated(Busy):
    @to_static(input_spec=[InputSpec([None, 4])])
    def forward(self, x):
        return super().forward(x)


def history(model, sizes, between=lambda model, step: None):
    optimizer = gs.optimizer.Adam(0.01, parameters=model.parameters())
    seen = []
    for step, size in enumerate(sizes):
        between(model, step)
        loss = model(gs.randn([size, 4])).square().sum()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        seen.append(loss.item())
    return seen, {key: each.tolist() for key, each in model.state_dict().items()}


def both_histories(*arguments):
    found = []
    for kind in (Busy, Decorated):
        gs.seed(3)
        found.append(history(model := kind(), *arguments))
    assert found[0] == found[1]
    return model


def test_training_is_the_same_bit_for_bit_with_one_program():
    assert both_histories([3, 5, 2, 8, 3]).forward.program_count == 1


CHANGES = {
    "mode": lambda model: model.eval(),
    "a sublayer's mode": lambda model: model.drop.eval(),
    "attribute": lambda model: setattr(model, "factor", -1.0),
    "sublayer": lambda model: setattr(model, "drop", nn.Sigmoid()),
    "parameter": lambda model: setattr(model.last, "bias", nn.Parameter(gs.ones([2]))),
    "buffer": lambda model: setattr(model, "average", gs.ones([6])),
    "values": lambda model: model.first.bias.set_value(gs.ones([6])),
    "frozen": lambda model: setattr(model.first.weight, "stop_gradient", True),
    "hook": lambda model: model.first.register_forward_post_hook(lambda _, x, y: y * 2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_layer_is_followed(change):
    both_histories([3, 3, 3, 3, 3], lambda model, step: step == 2 and CHANGES[change](model))


def test_python_runs_only_for_the_first_call():
    calls = []
    double = to_static(lambda x: calls.append(1) or x * 2, [InputSpec([None])])
    inputs = [gs.ones([size]) for size in (1, 2, 3)]
    assert [double(x).tolist() for x in inputs] == [[2], [2, 2], [2, 2, 2]]
    assert calls == [1]


def test_another_shape_dtype_constant_or_mode_is_recorded_again():
    def function(x, power=2, *, flags=(True, "a")):
        return (x**power if flags[0] and gs.is_grad_enabled() else -x) + gs.ones([len(x)])

    recorded, x = to_static(function), gs.to_tensor([1, 2])
    calls = [((x,), {}), ((x[:1],), {}), ((x * 1.5,), {}), ((x, 3), {}), ((x, 3.0), {})]
    for args, keywords in [*calls, ((x,), {"flags": (False,)})] * 2:
        same(recorded(*args, **keywords), function(*args, **keywords), strict=True)
    with gs.no_grad():
        same(recorded(x), [0, -1])
    gs.set_default_dtype("float64")
    assert recorded(x).dtype == "float64" and recorded.program_count == 8


def test_variables_that_the_function_names_and_layers_that_it_calls_are_watched():
    scale, weight, layers = 2, gs.ones([2]), {"drop": nn.Dropout(1.0)}
    recorded = to_static(lambda x: layers["drop"](x) + weight * scale)
    x = gs.ones([2])
    seen = [recorded(x)[0].item()]
    scale = 3
    seen.append(recorded(x)[0].item())
    weight = gs.full([2], 10.0)
    seen.append(recorded(x)[0].item())
    weight.add_(1)
    layers["drop"].eval()
    assert [*seen, recorded(x)[0].item()] == [2, 3, 30, 34]


def test_an_argument_is_not_mistaken_for_the_same_tensor_reached_otherwise(leaf):
    held = {"weight": leaf([2.0])}
    recorded = to_static(lambda x: x * held["weight"])
    for x, slope in ((held["weight"], 4), (leaf([5.0]), 9)):
        recorded(x).backward()
        assert held["weight"].grad.tolist() == [slope]
    assert recorded.program_count == 1 and held["weight"].is_leaf


def test_one_tensor_for_two_arguments_is_not_assumed_later():
    recorded, x = to_static(lambda a, b: a - 2 * b), gs.ones([1])
    assert [recorded(x, x).item(), recorded(x, x * 2).item(), recorded(x, x).item()] == [-1, -3, -1]


def test_writes_reach_the_arguments_and_a_constant_starts_afresh():
    @to_static
    def function(x):
        total = gs.to_tensor([1.0, 2.0])
        total += x.add_(1)
        return x, total

    x = gs.zeros([2])
    for step in (1, 2, 3):
        returned, total = function(x)
        assert returned is x and total.tolist() == [1 + step, 2 + step]


def test_nested_arguments_and_results_keep_their_form():
    Pair = namedtuple("Pair", "low high")
    recorded = to_static(lambda a, b: [Pair(a["x"][0] - b, None), {"n": 3, "t": (a["x"][1],)}])
    for value in (1.0, 5.0):
        x = gs.to_tensor(value)
        pair, rest = recorded({"x": [x, x + 1]}, b=np.array(2, "float32"))
        assert (pair.low.item(), pair.high, rest["n"]) == (value - 2, None, 3)
        assert isinstance(rest["t"], tuple) and rest["t"][0].item() == value + 1
    assert recorded.program_count == 1


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_auto_cast_inside_and_outside_is_replayed(dtype):
    linear = nn.Linear(4, 4)

    def function(x):
        with gs.amp.auto_cast(dtype=dtype, custom_white_list=["softmax"]):
            low = F.softmax(linear(x))
            with gs.amp.auto_cast(False):
                return low, linear(x), F.dropout(x, 0.0)

    recorded, outer = to_static(function), to_static(lambda x: linear(x))
    for _ in range(2):
        x = gs.randn([3, 4])
        for actual, expected in zip(recorded(x), function(x), strict=True):
            same(actual, expected, strict=True)
        with gs.amp.auto_cast(dtype=dtype):
            same(outer(x), linear(x), strict=True)
        same(outer(x), linear(x), strict=True)
    assert (recorded.program_count, outer.program_count) == (1, 2)


def test_gradients_taken_inside_can_be_differentiated(leaf):
    w = leaf(3.0)

    @to_static(input_spec=[InputSpec([None], "float64")])
    def slope(x):
        x.stop_gradient = False
        with gs.no_grad():
            frozen = w * 1
        return gs.grad((w * x**3 * frozen).sum(), x, create_graph=True)[0]

    for values in ([1.0], [1.0, 2.0]):
        w.clear_grad()
        slope(gs.to_tensor(values, "float64")).sum().backward()
        assert w.grad.item() == 9 * sum(each**2 for each in values)
    assert slope.program_count == 1


def test_backward_inside_is_one_instruction(leaf):
    w = leaf([1.0, 2.0])
    step = to_static(lambda x: (w * x).sum().backward(), [InputSpec([None, 2], "float64")])
    for count in (1, 4):
        step(gs.ones([count, 2], "float64"))
    assert w.grad.tolist() == [5, 5]
    assert step.main_program.op_names() == ["multiply", "sum", "backward"]


def test_an_input_must_fit_its_spec():
    model = Decorated()
    with pytest.raises(ValueError, match=r"'x' must be float32\[\?, 4\], got float32\[2, 5\]"):
        model(gs.ones([2, 5]))
    with pytest.raises(TypeError, match="got float64"):
        model(x=gs.ones([2, 4], "float64"))
    with pytest.raises(TypeError, match="'x' must be a tensor"):
        model("text")


@pytest.mark.parametrize("make", [Decorated, lambda: to_static(Busy())])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_layer_uses_its_own_parameters(make, duplicate):
    model, x = make().eval(), gs.ones([2, 4])
    model(x)
    other = duplicate(model)
    other.last.weight.set_value(gs.zeros([6, 2]))
    assert not other(x).any() and model(x).any()


def test_a_layer_is_freed_with_its_programs():
    model = Decorated()
    model(gs.ones([2, 4]))
    weight = weakref.ref(model.first.weight)
    del model
    gc.collect()
    assert weight() is None


def test_threads_share_a_program():
    model = to_static(nn.Linear(300, 300), [InputSpec([None, 300])])
    inputs = [gs.randn([220 + i, 300]) for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            same(y, F.linear(x, model.weight, model.bias))


def test_it_can_be_turned_off():
    recorded = to_static(lambda x: x + 1)
    gs.jit.enable_to_static(False)
    try:
        assert recorded(gs.ones([])).item() == 2 and recorded.program_count == 0
    finally:
        gs.jit.enable_to_static(True)


@pytest.mark.cpu_only("it measures the memory of the process")
@pytest.mark.unsanitized("it measures resident memory")
def test_each_value_is_freed_after_its_last_use(run_python):
    result = run_python("""
        import resource

        @gs.jit.to_static
        def chain(x):
            for _ in range(40):
                x = x + 1
            return x

        x = gs.zeros([2**22])
        start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert chain(x)[0].item() == chain(x)[0].item() == 40 and chain.program_count == 1
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start) * 1024 / (4 * 2**22))
    """)
    assert float(result.stdout) < 6
