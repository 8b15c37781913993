"""Every build must load these pickles, which `samples` gave at fe6edf9. Never write them again.

The fixture is a pickled dict that holds each sample's own pickle, so that they fail separately.
"""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import gradsmith as gs
from gradsmith import distributed, nn, static

FIXTURE = Path(__file__).parent / "fixtures/v1_objects.pickle"
FUNCTIONS = [
    *(gs.amp.auto_cast, gs.get_rng_state, gs.set_rng_state),
    *(distributed.send, distributed.recv, distributed.isend, distributed.irecv),
    *(static.data, static.create_parameter, static.create_global_var, static.gradients),
    *(nn.Tanh.forward, nn.GRU.forward, nn.LayerList.append, nn.ParameterDict.keys),
]


def samples():
    hooked = nn.Identity()
    handle = hooked.register_forward_pre_hook(nn.Identity.forward)
    normed = nn.utils.weight_norm(nn.Linear(2, 1, nn.initializer.Constant(3.0)))

    weight = nn.Parameter([1.0])
    optimizer = gs.optimizer.SGD(0.5, parameters=[weight])
    scaler = gs.amp.GradScaler(init_loss_scaling=4.0, incr_every_n_steps=1)
    scaler.scale(weight.sum()).backward()
    scaler.step(optimizer)
    return {
        "functions": FUNCTIONS,
        "forward hook": (handle, hooked),
        "weight norm": normed,
        "gradient hook": weight.register_hook(gs.neg),
        "scaler before its update": scaler,
        "sampler": gs.io.WeightedRandomSampler([[0, 1], [1, 0]], num_samples=3),
        "linear": nn.Linear(2, 3),
        "convolutions": [nn.Conv2D(2, 3, (1, 2)), nn.Conv2DTranspose(2, 3, (1, 2))],
    }


@pytest.fixture(params=["version 1", "this build"])
def load(request):
    if request.param == "version 1":
        return lambda name: pickle.loads(pickle.loads(FIXTURE.read_bytes())[name])
    return lambda name: pickle.loads(pickle.dumps(samples()[name]))


def test_a_function_is_found_although_it_has_moved(load):
    assert load("functions") == FUNCTIONS


def test_a_moved_function_is_found_before_the_package_is_imported():
    code = "import pickle, sys; print(pickle.loads(sys.stdin.buffer.read())[0].__name__)"
    stored = pickle.loads(FIXTURE.read_bytes())["functions"]
    result = subprocess.run([sys.executable, "-P", "-c", code], input=stored, capture_output=True)
    assert result.stdout.strip() == b"auto_cast", result.stderr


def test_forward_hooks_can_be_added_and_removed(load):
    handle, layer = load("forward hook")
    layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + 1)
    first = layer.register_forward_pre_hook(lambda _, inputs: inputs[0] * 10, prepend=True)
    assert layer(gs.ones([])).item() == 11
    assert handle.remove() and not handle.remove() and first.remove()
    assert layer(gs.ones([])).item() == 2


def test_weight_norm_can_be_removed(load):
    layer = nn.utils.remove_weight_norm(load("weight norm"))
    assert sorted(layer.state_dict()) == ["bias", "weight"]
    assert layer(gs.ones([2])).item() == pytest.approx(6)


def test_the_handle_of_a_gradient_hook_can_be_removed(load):
    handle = load("gradient hook")
    assert handle.remove() and not handle.remove()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_removing_the_copy_of_a_handle_leaves_the_hook(duplicate):
    weight = nn.Parameter([1.0])
    duplicate(weight.register_hook(gs.neg)).remove()
    weight.sum().backward()
    assert weight.grad.item() == -1


def test_a_scaler_finishes_its_step(load):
    scaler = load("scaler before its update")
    scaler.update()
    assert scaler.state_dict()["scale"] == 8


def test_a_sampler_has_its_length(load):
    sampler = load("sampler")
    assert len(sampler) == 6
    assert list(sampler) == [1, 1, 1, 0, 0, 0]


def test_layers_know_their_sizes(load):
    linear = load("linear")
    assert (linear.in_features, linear.out_features) == (2, 3)
    for conv in load("convolutions"):
        assert (conv.in_channels, conv.out_channels, conv.kernel_size) == (2, 3, (1, 2))


def test_a_subclass_may_use_the_name_of_a_size_for_its_own_attribute():
    linear = nn.Linear(2, 3)
    linear.in_features = 7
    linear.register_buffer("out_features", gs.ones([1]))
    assert linear.in_features == 7
    assert linear.out_features is linear.state_dict()["out_features"]
