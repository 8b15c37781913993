"""`amp.decorate`."""

import math

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.amp import auto_cast, decorate
from gradsmith.optimizer import SGD, Adam


class Holder(nn.Layer):
    def __init__(self, *values, dtype="float32"):
        super().__init__()
        self.weight = nn.Parameter(gs.to_tensor(values, dtype))


def dtypes(model):
    return [each.dtype.name for each in model.parameters()]


def descend(optimizer, parameter, steps=1):
    for _ in range(steps):
        parameter.backward()
        optimizer.step()
        optimizer.clear_grad()


@pytest.mark.parametrize("level", ["O0", "O1", "O2"])
def test_it_returns_what_it_was_given(level):
    model = Holder(1.0)
    optimizer = SGD(parameters=model.parameters())
    assert decorate(model, level=level) is model
    assert decorate([model], level=level) == [model]
    assert decorate(model, optimizer, level) == (model, optimizer)
    assert decorate([model], [optimizer], level) == ([model], [optimizer])
    assert dtypes(model) == ["float16" if level == "O2" else "float32"]


@pytest.mark.parametrize("dtype", ["float16", gs.bfloat16])
def test_parameters_stay_the_same_objects_with_their_gradients(dtype):
    model = nn.Sequential(Holder(1.0), Holder(2.0), Holder(3.0))
    model[1].weight = tied = model[0].weight
    frozen = model[2].weight
    (tied * frozen).backward()
    frozen.trainable = False
    decorate(model, level="O2", dtype=dtype)
    assert model[0].weight is model[1].weight is tied and tied.trainable and not frozen.trainable
    assert [(each.dtype, each.grad.dtype) for each in (tied, frozen)] == [(dtype, dtype)] * 2
    assert (tied.item(), tied.grad.item(), frozen.item(), frozen.grad.item()) == (1, 3, 3, 1)


def test_only_float32_parameters_are_converted():
    model = nn.Sequential(*(Holder(1, dtype=each) for each in ("float64", "bfloat16", "float32")))
    model.table = nn.Parameter([1], requires_grad=False)
    decorate(model, level="O2")
    assert dtypes(model) == ["int64", "float64", "bfloat16", "float16"]


@pytest.mark.parametrize("kind", [SGD, Adam])
@pytest.mark.parametrize("repeats", [1, 2])
def test_master_weights_start_from_the_values_before_rounding(kind, repeats):
    model = Holder(1 + 2**-12)
    optimizer = kind(1.0, parameters=model.parameters())
    for _ in range(repeats):
        with auto_cast(level="O2", use_promote=False):
            decorate(model, optimizer, "O2")
    assert model.weight.item() == 1
    descend(optimizer, model.weight)
    assert model.weight.item() == pytest.approx(2**-12, rel=0.01)


@pytest.mark.parametrize(("master_weight", "end"), [(None, 0.75), (True, 0.75), (False, 1)])
def test_small_updates_add_up_unless_master_weights_are_declined(master_weight, end):
    model = Holder(1.0)
    optimizer = SGD(2**-10, model.parameters(), multi_precision=master_weight is False)
    decorate(model, optimizer, "O2", "bfloat16", master_weight)
    descend(optimizer, model.weight, 256)
    assert model.weight.item() == end


def test_each_of_several_optimizers_gets_its_master_weights():
    models = [Holder(1 + 2**-12), Holder(1 + 2**-13)]
    optimizers = [SGD(1.0, model.parameters()) for model in models]
    decorate(models, optimizers[::-1], "O2")
    for model, optimizer in zip(models, optimizers, strict=True):
        descend(optimizer, model.weight)
    assert [model.weight.item() for model in models] == [2**-12, 2**-13]


def test_a_state_loaded_before_the_first_step_replaces_the_master_weights():
    model = Holder(1.0)
    _, optimizer = decorate(model, SGD(1.0, model.parameters()), "O2")
    model.set_state_dict({"weight": np.array([5], "float16")})
    descend(optimizer, model.weight)
    assert model.weight.item() == 4


def test_excluded_layers_keep_float32_with_their_sublayers_and_ties():
    model = nn.Sequential(
        nn.Sequential(Holder(1.0)), nn.Linear(1, 1, bias_attr=False), Holder(1.0), Holder(1.0)
    )
    model[2].weight = model[0][0].weight
    decorate(model, level="O2", excluded_layers=[model[0], nn.Linear])
    assert dtypes(model) == ["float32", "float32", "float16"]
    decorate(model, level="O2", excluded_layers=Holder)
    assert dtypes(model) == ["float32", "float16", "float16"]


def test_norms_and_buffers_stay_float32():
    norms = (
        nn.BatchNorm2D(2),
        nn.InstanceNorm2D(2),
        nn.GroupNorm(1, 2),
        nn.LayerNorm(2),
        nn.RMSNorm(2),
    )
    model = nn.Sequential(nn.Conv2D(1, 2, 1), *norms)
    model[0].register_buffer("table", gs.ones([1]))
    decorate(model, level="O2")
    narrow = [key for key, value in model.state_dict().items() if value.dtype != "float32"]
    assert narrow == ["0.weight", "0.bias"]


def test_a_decorated_batch_norm_passes_narrow_values_on_and_keeps_exact_statistics():
    conv = nn.Conv1D(1, 1, 1, weight_attr=nn.initializer.Constant(1))
    model = decorate(nn.Sequential(conv, nn.BatchNorm1D(1, momentum=0.9999)), level="O2")
    with auto_cast(level="O2"):
        output = model(gs.to_tensor([[[0.0, 4.0]]]))
    assert (output.dtype, output.tolist()) == ("float16", [[[-1, 1]]])
    assert model[1]._variance.item() == pytest.approx(1.0003, abs=1e-6)


def test_a_value_that_would_become_infinite_is_refused():
    model = nn.Sequential(Holder(-math.inf, math.nan), Holder(1.0, -1e9))
    with pytest.raises(ValueError, match=r"^decorate: '1.weight'.*1e\+09, too large for float16"):
        decorate(model, level="O2")
    assert dtypes(model) == ["float32", "float32"]
    assert dtypes(decorate(model, level="O2", dtype="bfloat16")) == ["bfloat16", "bfloat16"]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"level": "O3"}, ValueError),
        ({"dtype": "float32"}, ValueError),
        ({"dtype": "int8"}, TypeError),
        ({"master_weight": "yes"}, TypeError),
        ({"master_weight": True}, ValueError),
        ({"optimizers": [None]}, TypeError),
        ({"excluded_layers": ["Linear"]}, TypeError),
        ({"excluded_layers": nn.ReLU()}, ValueError),
    ],
)
def test_a_refused_call_changes_nothing(settings, error):
    model = Holder(1.0)
    with pytest.raises(error, match=f"^decorate: '{next(iter(settings))}'"):
        decorate(model, **{"level": "O2", **settings})
    assert dtypes(model) == ["float32"]


def test_a_bad_second_model_leaves_the_first_alone():
    model = Holder(1.0)
    with pytest.raises(TypeError, match=r"^decorate: 'models'.*got int"):
        decorate([model, 3], level="O2")
    assert dtypes(model) == ["float32"]
