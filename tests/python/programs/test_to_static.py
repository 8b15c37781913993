"""A function of `to_static` does what the plain one does, and so does its program."""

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
        found.append(history(kind(), *arguments))
    assert found[0] == found[1]


def test_a_program_trains_the_same_bit_for_bit(saved):
    model = Decorated()
    found = []
    for each in (saved(model).train(), model):
        gs.seed(3)
        found.append(history(each, [3, 5, 2, 8, 3]))
    assert found[0] == found[1]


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


def test_python_runs_for_each_call():
    calls = []
    double = to_static(lambda x: calls.append(1) or x * 2, [InputSpec([None])])
    inputs = [gs.ones([size]) for size in (1, 2, 3)]
    assert [double(x).tolist() for x in inputs] == [[2], [2, 2], [2, 2, 2]]
    assert calls == [1, 1, 1]


def test_another_shape_dtype_constant_or_mode_is_followed():
    def function(x, power=2, *, flags=(True, "a")):
        return (x**power if flags[0] and gs.is_grad_enabled() else -x) + gs.ones([len(x)])

    recorded, x = to_static(function), gs.to_tensor([1, 2])
    calls = [((x,), {}), ((x[:1],), {}), ((x * 1.5,), {}), ((x, 3), {}), ((x, 3.0), {})]
    for args, keywords in [*calls, ((x,), {"flags": (False,)})] * 2:
        same(recorded(*args, **keywords), function(*args, **keywords), strict=True)
    with gs.no_grad():
        same(recorded(x), [0, -1])
    gs.set_default_dtype("float64")
    assert recorded(x).dtype == "float64"


def test_variables_that_the_function_names_and_layers_that_it_calls_are_followed():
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
    assert held["weight"].is_leaf


def test_one_tensor_for_two_arguments_is_not_assumed_later():
    recorded, x = to_static(lambda a, b: a - 2 * b), gs.ones([1])
    assert [recorded(x, x).item(), recorded(x, x * 2).item(), recorded(x, x).item()] == [-1, -3, -1]


def test_writes_reach_the_arguments_and_a_constant_starts_afresh(saved):
    def function(x):
        total = gs.to_tensor([1.0, 2.0])
        total += x.add_(1)
        return x, total

    x, loaded = gs.zeros([2]), saved(function, [2])
    for step in (1, 2, 3):
        returned, total = loaded(x)
        assert returned is x and total.tolist() == [1 + step, 2 + step]


def test_nested_arguments_and_results_keep_their_form(saved):
    Pair = namedtuple("Pair", "low high")
    recorded = to_static(lambda a, b: [Pair(a["x"][0] - b, None), {"n": 3, "t": (a["x"][1],)}])
    for value in (1.0, 5.0):
        x, function = gs.to_tensor(value), recorded if value == 1 else saved(recorded)
        pair, rest = function({"x": [x, x + 1]}, b=np.array(2, "float32"))
        assert (pair.low.item(), pair.high, rest["n"]) == (value - 2, None, 3)
        assert isinstance(rest["t"], tuple) and rest["t"][0].item() == value + 1


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_auto_cast_inside_is_replayed_and_outside_is_followed(dtype, saved):
    linear = nn.Linear(4, 4)

    def function(x):
        with gs.amp.auto_cast(dtype=dtype, custom_white_list=["softmax"]):
            low = F.softmax(linear(x))
            with gs.amp.auto_cast(False):
                return low, linear(x), F.dropout(x, 0.0)

    recorded, outer = saved(function, [3, 4]), to_static(lambda x: linear(x))
    for _ in range(2):
        x = gs.randn([3, 4])
        for actual, expected in zip(recorded(x), function(x), strict=True):
            same(actual, expected, strict=True)
        with gs.amp.auto_cast(dtype=dtype):
            same(outer(x), linear(x), strict=True)
        same(outer(x), linear(x), strict=True)


def test_gradients_taken_inside_can_be_differentiated(leaf, saved):
    w = leaf(3.0)

    @to_static(input_spec=[InputSpec([None], "float64")])
    def slope(x):
        x.stop_gradient = False
        with gs.no_grad():
            frozen = w * 1
        return gs.grad((w * x**3 * frozen).sum(), x, create_graph=True)[0]

    (own,) = (loaded := saved(slope)).buffers()
    for values in ([1.0], [1.0, 2.0]):
        own.clear_grad()
        loaded(gs.to_tensor(values, "float64")).sum().backward()
        assert own.grad.item() == 9 * sum(each**2 for each in values)


def test_backward_inside_is_one_instruction(leaf):
    w = leaf([1.0, 2.0])
    step = to_static(lambda x: (w * x).sum().backward(), [InputSpec([None, 2], "float64")])
    for count in (1, 4):
        step(gs.ones([count, 2], "float64"))
    assert step.main_program.op_names() == ["multiply", "sum", "backward"]
    assert w.grad.tolist() == [5, 5]


def test_the_program_is_recorded_when_it_is_asked_for():
    config = {"op": gs.sin}
    marked = to_static(lambda x, times: config["op"](x) * times)
    with pytest.raises(RuntimeError, match="needs an input_spec, or a call"):
        str(marked.main_program)
    marked(gs.ones([3]), 2)
    config["op"] = gs.cos
    assert marked.main_program.op_names() == ["cos", "multiply"]
    assert "input x: float32[3]" in str(marked.main_program)
    assert "batch_norm" in Decorated().forward.main_program.op_names()


def test_the_last_call_keeps_no_tensor_alive(saved):
    class Cache:
        pass

    marked, x, cache = to_static(lambda x, cache: x + 1), gs.ones([2]), Cache()
    cache.held = x
    marked(x, cache)
    watched = weakref.ref(x)
    del x, cache
    assert watched() is None
    with pytest.raises(TypeError, match="took an object"):
        saved(marked)


def test_a_shallow_copy_of_a_layer_runs_as_itself():
    model, x = Decorated().eval(), gs.ones([2, 4])
    model(x)
    other = copy.copy(model)
    other.last = lambda h: h * 0
    assert not other(x).any()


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


def test_threads_share_a_program(saved):
    model = saved(nn.Linear(300, 300), [None, 300])
    inputs = [gs.randn([220 + i, 300]) for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            same(y, F.linear(x, model.weight, model.bias))


def test_it_can_be_turned_off():
    recorded = to_static(lambda x: x + 1, [InputSpec([5])])
    gs.jit.enable_to_static(False)
    try:
        assert recorded(gs.ones([])).item() == 2
    finally:
        gs.jit.enable_to_static(True)


@pytest.mark.cpu_only("it measures the memory of the process")
@pytest.mark.unsanitized("it measures resident memory")
def test_each_value_is_freed_after_its_last_use(run_python, tmp_path):
    result = run_python(f"""
        import resource

        def chain(x):
            for _ in range(40):
                x = x + 1
            return x

        x = gs.zeros([2**22])
        start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        gs.jit.save(chain, {str(tmp_path / "chain")!r}, [gs.static.InputSpec(x.shape)])
        assert gs.jit.load({str(tmp_path / "chain")!r})(x)[0].item() == 40
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start) * 1024 / (4 * 2**22))
    """)
    assert float(result.stdout) < 6


def test_a_list_or_dict_that_holds_arrays_gets_the_functions_changes():
    @gs.jit.to_static
    def step(x, history, *, best):
        history.append(x.numpy())
        best["count"] += 1
        best["all"].append(best.pop("next", x).item())

    history, best = [], {"count": 0, "first": (first := np.ones(1)), "next": np.ones(1), "all": []}
    for value in (2.0, 3.0, 4.0):
        step(gs.full([1], value), history, best=best)
    assert [(type(each), each.item()) for each in history] == [(np.ndarray, v) for v in (2, 3, 4)]
    assert best.pop("first") is first and best == {"count": 3, "all": [1, 3, 4]}


def test_a_class_method_can_be_marked():
    class Scaled:
        gain = 3
        apply = classmethod(gs.jit.to_static(lambda cls, x: x * cls.gain))

    assert Scaled.apply(gs.ones([1])).item() == 3
