"""`jit.save` and `jit.load`."""

import copy
import itertools

import numpy as np
import pytest
from devices import DEVICE, default_device

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn
from gradsmith.jit import to_static
from gradsmith.static import InputSpec

same = np.testing.assert_array_equal


class TwoMethods(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1D(4), nn.Dropout(0.4))
        self.head, self.other = nn.Linear(4, 4), nn.Linear(4, 4)
        self.other.weight = self.head.weight
        self.unused = self.create_parameter([2])
        self.register_buffer("seen", gs.zeros([], "int64"))
        self.register_buffer("offset", gs.arange(4.0), persistable=False)

    @to_static(input_spec=[InputSpec([None, 4])])
    def forward(self, x):
        self.seen = self.seen + x.shape[0]
        return self.other(self.head(self.body(x)) + self.offset)

    @to_static(input_spec=[InputSpec([None, 4]), InputSpec([None], "int64")])
    def infer(self, x, labels):
        return {"loss": F.cross_entropy(self.head(x), labels), "count": x.shape[0]}


def state_of(layer):
    return {key: each.tolist() for key, each in layer.state_dict().items()}


def test_all_methods_share_one_file_and_keep_keys_and_names(saved, tmp_path):
    model = TwoMethods().eval()
    loaded = saved(model, combine_params=True)
    assert sorted(each.suffix for each in tmp_path.iterdir()) == [".json", ".safetensors"]
    assert list(state_of(loaded).items()) == list(state_of(model).items())
    assert [x.name for x in loaded.parameters()] == [x.name for x in model.parameters()]
    assert [x.trainable for x in loaded.parameters()] == [x.trainable for x in model.parameters()]
    assert loaded.other.weight is loaded.head.weight
    for count in (1, 5):
        x, labels = gs.randn([count, 4]), gs.arange(count) % 4
        same(loaded(x), model(x), strict=True)
        found, expected = loaded.infer(labels=labels, x=x), model.infer(x, labels)
        assert (found["loss"].item(), found["count"]) == (expected["loss"].item(), count)
    assert loaded.seen.item() == 6


def test_the_parameter_file_is_a_checkpoint_of_the_original(tmp_path):
    model, fresh = nn.Linear(2, 3), nn.Linear(2, 3)
    gs.jit.save(model, tmp_path / "new" / "linear", [InputSpec([None, 2])])
    fresh.set_state_dict(gs.load(tmp_path / "new" / "linear.safetensors"))
    assert state_of(fresh) == state_of(model)


def test_saving_changes_nothing(saved):
    model = TwoMethods()
    model(gs.randn([3, 4])).sum().backward()
    model.body[2].eval()

    def everything():
        tensors = [(id(x), x.inplace_version) for x in model.state_dict().values()]
        modes = [each.training for each in model.sublayers(include_self=True)]
        return state_of(model), tensors, modes, model.head.bias.grad.tolist(), gs.get_rng_state()

    before = everything()
    saved(model)
    assert everything() == before


@pytest.mark.parametrize("mode", ["train", "eval"])
def test_it_trains_further_as_the_original_would(mode, saved):
    model = getattr(TwoMethods(), mode)()
    with gs.no_grad():
        loaded = saved(model)
    assert not loaded.training
    for each in (model, loaded):
        gs.seed(1)
        optimizer = gs.optimizer.Adam(0.01, parameters=each.train().parameters())
        for count in (3, 6, 2):
            each(gs.randn([count, 4])).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
    assert state_of(loaded) == state_of(model)
    again, x = saved(copy.deepcopy(loaded)).eval(), gs.randn([2, 4])
    same(again(x), model.eval()(x))
    with gs.no_grad():
        assert again(x).stop_gradient


def test_it_loads_onto_the_current_place(tmp_path):
    with default_device("cpu"):
        layer = nn.Linear(2, 2)
        gs.jit.save(
            lambda x: layer(x) + gs.ones([2]) * gs.to_tensor([1, 2]), tmp_path / "m", [gs.ones([2])]
        )
        expected = layer(gs.ones([2])) + gs.to_tensor([1, 2])
    loaded = gs.jit.load(tmp_path / "m")
    x = gs.ones([2])
    with default_device("cpu"):
        result = loaded(x)
    assert {str(each.place) for each in (result, *loaded.parameters())} == {f"Place({DEVICE})"}
    np.testing.assert_allclose(result, expected, 1e-6)


def test_precision_is_that_of_the_recording(saved):
    layer, x = nn.Linear(4, 4), gs.randn([3, 4])

    def function(x):
        return layer(x), gs.zeros([1])

    with gs.amp.auto_cast(dtype="bfloat16"):
        low, expected = saved(function, [None, 4]), function(x)
    plain = saved(function, [None, 4])
    gs.set_default_dtype("float64")
    for actual, wanted in zip(low(x), expected, strict=True):
        same(actual, wanted, strict=True)
    with gs.amp.auto_cast(dtype="float16"):
        assert plain(x)[0].dtype == "float32"


@pytest.mark.parametrize("index", [0, slice(1, None), [0, 2], np.array([True, False, True])])
@pytest.mark.parametrize("level", ["O0", "O1", "O2"])
def test_assignment_casts_as_in_eager_mode(index, level, saved):
    def function(x, value):
        with gs.amp.auto_cast(level=level):
            x[index] = value
        return x

    loaded = saved(function, InputSpec([3], "int32"), InputSpec([], "float32"))
    x = gs.zeros([3], "int32")
    assert loaded(x, gs.to_tensor(-2.9)) is x
    same(x, function(gs.zeros([3], "int32"), gs.to_tensor(-2.9)), strict=True)


def test_a_loaded_layer_becomes_part_of_another_program(saved):
    inner = saved(lambda x: x.reshape([x.shape[0] * 2]) / x.shape[0], [None, 2])
    outer = saved(lambda x: inner(x + 1) * x.shape[0], [None, 2])
    assert outer(gs.ones([4, 2])).tolist() == [2] * 8


def test_the_last_call_stands_for_a_missing_spec(saved):
    recorded = to_static(lambda x, power, *, shift: x**power + shift["by"])
    with pytest.raises(ValueError, match="needs an input_spec"):
        saved(recorded)
    recorded(gs.ones([2]), 3, shift={"by": gs.ones([])})
    loaded, x, shift = saved(recorded), gs.to_tensor([1.0, 2.0]), {"by": gs.ones([])}
    assert loaded(x, shift=shift).tolist() == loaded(x.numpy(), 3, shift).tolist() == [2, 9]
    for error, text, args in [
        (ValueError, "'power' was saved as 3, got 2", (x, 2, shift)),
        (ValueError, r"'x' must be float32\[2\], got float32\[1\]", (x[:1], 3, shift)),
        (TypeError, "must be float32", (x.astype("float64"), 3, shift)),
        (TypeError, "needs the argument 'shift'", (x,)),
        (TypeError, "lacks the key 'by'", (x, 3, {"at": x})),
        (TypeError, "takes the arguments", (x, 3, shift, 1)),
    ]:
        with pytest.raises(error, match=text):
            loaded(*args)


def test_hooks_of_the_layer_itself_are_saved(saved):
    layer = nn.utils.weight_norm(nn.Linear(3, 2))
    loaded, x = saved(layer, [None, 3]), gs.randn([4, 3])
    for each in (layer, loaded):
        each.weight_g.set_value(each.weight_g.numpy() * 2)
    same(loaded(x), layer(x))


def test_a_larger_sample_is_tried_where_the_model_needs_one(saved):
    model = nn.Sequential(nn.Conv2D(1, 2, 5), nn.MaxPool2D(3), nn.AdaptiveAvgPool2D(1))
    x = gs.randn([3, 1, 11, 17])
    same(saved(model, [None, 1, None, None])(x), model(x))


def test_sequence_lengths_are_inputs_like_any_other(saved):
    lstm = nn.LSTM(3, 4, direction="bidirect")
    specs = InputSpec([None, 5, 3]), InputSpec([None], "int64")
    loaded = saved(lambda x, n: lstm(x, sequence_length=n)[0], *specs)
    x, lengths = gs.randn([3, 5, 3]), gs.to_tensor([5, 1, 3])
    same(loaded(x, lengths), lstm(x, sequence_length=lengths)[0])
    with pytest.raises(ValueError, match="'sequence_length' must be from 0"):
        loaded(x, lengths + 1)


def test_a_transformer_takes_any_batch_and_length(saved):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16), 2).eval()
    loaded = saved(model, [None, None, 8])
    for shape in ([1, 1, 8], [3, 7, 8]):
        same(loaded(x := gs.randn(shape)), model(x))


def test_a_py_layer_gives_its_values_and_refuses_a_gradient(saved, leaf):
    class Sign(gs.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x: x.sign())
        backward = staticmethod(lambda ctx, gradient: gradient)

    result = saved(lambda x: Sign.apply(x) + x, [None])(leaf([-2.0, 3.0], "float32"))
    assert result.tolist() == [-3, 4]
    with pytest.raises(RuntimeError, match="the PyLayer Sign has its backward in Python"):
        result.backward()


def test_a_mode_that_cannot_be_recorded_raises_when_it_is_used(saved):
    class Detector(nn.Layer):
        def forward(self, x, targets=None):
            return x - targets if self.training else x + 1

    loaded = saved(Detector().eval(), [2])
    assert loaded(gs.ones([2])).tolist() == [2, 2]
    with pytest.raises(RuntimeError, match=r"could not be saved for train\(\)"):
        loaded.train()(gs.ones([2]))


def test_a_view_that_the_layer_holds_stays_one(saved):
    class Viewing(nn.Layer):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(gs.arange(4.0).reshape([2, 2]))
            self.register_buffer("total", gs.zeros([3]))
            self.column, self.tail = self.weight.T[1], self.total[:0:-1]

        def forward(self, x):
            self.total += 1
            self.shown = x * 2
            return x * self.column + self.tail

    loaded = saved(Viewing(), [2])
    assert loaded(gs.ones([2])).tolist() == [2, 4]
    (result := loaded(gs.ones([2]))).backward()
    assert result.tolist() == [3, 5] and loaded.weight.grad.tolist() == [[0, 1], [0, 1]]


def test_a_parameter_keeps_what_an_optimizer_reads(saved):
    attr = gs.ParamAttr(learning_rate=0, regularizer=gs.regularizer.L1Decay(0.5), need_clip=False)
    weight = saved(saved(nn.Linear(1, 1, attr), [1])).weight
    assert (weight.optimize_attr, weight.need_clip) == ({"learning_rate": 0}, False)
    assert repr(weight.regularizer) == repr(attr.regularizer)


def test_a_constant_that_is_not_the_default_must_be_given(saved):
    recorded, x = to_static(lambda x, factor=1.0, shift=0: x * factor + shift), gs.ones([])
    recorded(x, 3.0, 0)
    assert saved(recorded)(x, 3.0).item() == 3
    with pytest.raises(TypeError, match="needs the argument 'factor'"):
        saved(recorded)(x)


def test_forward_can_be_left_out(saved):
    loaded = saved(TwoMethods(), skip_forward=True)
    assert "infer" in vars(loaded) and "forward" not in vars(loaded)


def test_a_replay_that_fails_names_the_recorded_line(saved):
    pick = saved(lambda x, i: x[i], [3], InputSpec([1], "int64"))
    with pytest.raises(IndexError, match=r"index 7 .*recorded at .*test_saved_layers.py:\d+"):
        pick(gs.ones([3]), gs.to_tensor([7]))


def test_to_static_sees_the_mode_of_a_loaded_method(saved):
    loaded, x = saved(nn.Dropout(1.0), [1]).train(), gs.ones([1])
    recorded = to_static(loaded.forward)
    assert [recorded(x).item(), loaded.eval() and recorded(x).item()] == [0, 1]


@pytest.mark.parametrize("as_function", [False, True])
def test_a_model_that_was_saved_in_training_starts_in_evaluation(as_function, saved):
    model, x = nn.Sequential(nn.Dropout(0.5), nn.Tanh()), gs.ones([100])
    loaded = saved((lambda x: model(x)) if as_function else model, [None])
    same(loaded(x), x.tanh())
    assert not loaded.train()(x).all() and model.training


def test_a_change_of_mode_that_writes_to_tensors_is_not_passed_over(saved):
    class Merging(nn.Linear):
        def eval(self):
            self.weight.set_value(self.weight + 1)
            return super().eval()

    before = (layer := Merging(1, 1)).weight.item()
    with pytest.raises(RuntimeError, match="save the layer in that mode"):
        saved(layer, [1])(gs.ones([1]))
    assert layer.weight.item() == before


def test_what_a_loaded_layer_would_pass_over_raises(saved):
    loaded, x = saved(nn.Sequential(nn.BatchNorm1D(1)), [None, 1]).train(), gs.randn([3, 1])
    (norm,) = loaded.children()
    loaded(x)
    norm.eval()
    with pytest.raises(RuntimeError, match="'0' is in the other mode"):
        loaded(x)
    same(loaded.apply(nn.Layer.eval)(x), copy.deepcopy(loaded)(x))
    with pytest.raises(RuntimeError, match="its hook would not run"):
        norm.register_forward_post_hook(print)
    loaded.register_forward_post_hook(lambda layer, inputs, y: y * 0)
    with pytest.raises(RuntimeError, match="lack its hooks"):
        saved(loaded)
    assert not saved(nn.Sequential(loaded), [None, 1])(x).any()


def test_a_tensor_with_an_older_history_is_not_trained_as_a_constant(saved):
    layer = nn.Linear(1, 1, nn.initializer.Constant(2))
    layer.doubled = layer.weight * 2
    layer.forward = lambda x: x @ layer.doubled
    loaded = saved(layer, [1])
    assert loaded(gs.ones([1])).item() == 4
    with pytest.raises(RuntimeError, match="history is from before the call"):
        loaded.train()(gs.ones([1]))


def test_a_jacobian_inside_passes_its_gradient_on(saved, leaf):
    loaded = saved(lambda x: gs.autograd.jacobian(gs.sin, x).sum() + x.sum(), [2])
    loaded(x := leaf([0.5, 2.0], "float32")).backward()
    np.testing.assert_allclose(x.grad, 1 - np.sin([0.5, 2]), 1e-5)


ASKING = {
    "hessian": lambda x: gs.autograd.hessian(lambda v: (v**4).sum(), x).sum(0),
    "vjp": lambda x: gs.autograd.vjp(gs.sin, x)[1],
    "stop_gradient": lambda x: x * (2 if x.stop_gradient else 3),
    "of a result": lambda x: x * (2 if (x + 1).requires_grad else 3),
    "is_leaf": lambda x: x * (2 if (x + 1).is_leaf else 3),
    "grad mode": lambda x: x * (2 if gs.is_grad_enabled() else 3),
}


@pytest.mark.parametrize("question", ASKING)
def test_code_that_asks_about_gradients_gets_the_present_answer(question, saved):
    def outcome(function, needs_grad, mode):
        x = gs.to_tensor([0.5, 2.0], stop_gradient=not needs_grad)
        with mode():
            y = function(x)
        return y.tolist(), needs_grad and not y.stop_gradient and gs.grad(y, x)[0].tolist()

    loaded = saved(ASKING[question], [2])
    nested = saved(lambda x: loaded(x) * 1, [2])
    for case in itertools.product([False, True], [gs.enable_grad, gs.no_grad]):
        assert outcome(loaded, *case) == outcome(nested, *case) == outcome(ASKING[question], *case)


def test_code_that_asked_about_a_parameter_raises_once_that_is_frozen(saved):
    class Penalised(nn.Linear):
        def forward(self, x):
            return x + sum(each.sum() for each in self.parameters() if each.trainable)

    loaded = saved(Penalised(1, 1), [1])
    loaded.weight.stop_gradient = True
    with pytest.raises(RuntimeError, match="stop_gradient is now True"):
        loaded(gs.ones([1]))


def test_the_code_reads_what_it_wrote_to_the_state(saved):
    class Counting(nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("counts", gs.zeros([2]))

        def forward(self, x):
            first = self.counts[:1]
            self.counts += 3
            return x * first.item() * self.counts.tolist()[1]

    assert saved(layer := Counting(), [1])(gs.ones([1])).item() == 9 and not layer.counts.any()


class Lazy(nn.Layer):
    def forward(self, x):
        self.made = nn.Linear(2, 2)
        return self.made(x)


class Carrying(nn.Layer):
    def __init__(self, state):
        super().__init__()
        self.state = state

    def forward(self, x):
        self.state = (x if self.state is None else self.state[0] + x,)
        return self.state[0]


class Aliased(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", gs.zeros([2]))
        self.alias = self.total.detach()

    def forward(self, x):
        self.total += x
        return self.alias * 1


class Remembering(nn.Layer):
    def __init__(self):
        super().__init__()
        self.memory = [gs.zeros([2])]

    def forward(self, x):
        self.memory[0] = self.memory[0] + x
        return self.memory[0]


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (Lazy, RuntimeError, "makes 'made'"),
        (Remembering, RuntimeError, "keeps tensors from call to call"),
        (lambda: Carrying(None), RuntimeError, "from call to call"),
        (lambda: Carrying((gs.zeros([2]),)), RuntimeError, "from call to call"),
        (Aliased, RuntimeError, "two of the model's tensors share"),
        (lambda: lambda x: x.set_tensor(x), RuntimeError, "cannot record set_tensor, at .*py:"),
        (lambda: lambda x: object(), TypeError, "got object"),
        (lambda: lambda x: x @ gs.ones([5]), ValueError, "matmul"),
        (lambda: nn.Linear, TypeError, "takes a layer or a function"),
    ],
)
def test_what_cannot_be_saved_raises_and_writes_nothing(make, error, text, saved, tmp_path):
    with pytest.raises(error, match=text):
        saved(make(), [2])
    assert not list(tmp_path.iterdir())


def test_what_was_added_to_a_loaded_layer_is_saved_with_it(saved):
    loaded = saved(nn.Linear(2, 2), [None, 2])
    loaded.head = nn.Linear(2, 1)
    again = saved(loaded)
    assert list(again.state_dict()) == list(loaded.state_dict())
    assert again.head.weight.tolist() == loaded.head.weight.tolist()


def test_made_up_samples_need_not_be_valid_probabilities(saved):
    loaded = saved(lambda p, q, y: nn.functional.binary_cross_entropy(p + q, y), [1], [1], [1])
    quarter, one = gs.full([1], 0.25), gs.ones([1])
    assert loaded(quarter, quarter, one).item() == pytest.approx(np.log(2))
    with pytest.raises(ValueError, match="must be probabilities"):
        loaded(one, one, one).item()
