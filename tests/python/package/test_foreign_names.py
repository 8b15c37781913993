"""PyTorch's names for files, tracing, devices and distributed calls say what to write."""

import pickle

import pytest

import gradsmith as gs
import gradsmith.distributed as dist


@pytest.mark.parametrize(
    ("module", "name", "advice"),
    [
        (gs.jit, "trace", r"jit\.save\(layer, path"),
        (gs.jit, "script", r"jit\.save\(layer, path"),
        (dist, "init_process_group", r"init_parallel_env\(\)"),
        (gs.utils, "data", r"gradsmith\.io"),
        (gs.device, "is_available", r"device_count\(\) > 0"),
        (gs.device.cuda, "is_available", r"device_count\(\) > 0"),
    ],
)
def test_an_attribute_that_only_pytorch_has_says_what_to_write(module, name, advice):
    with pytest.raises(AttributeError, match=f"has no attribute '{name}'; .*{advice}"):
        getattr(module, name)
    assert name not in dir(module)
    with pytest.raises(AttributeError, match=f"'{module.__name__}' has no attribute 'other'$"):
        module.other  # noqa: B018


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gs.load("a", map_location="cpu"), "^load: .* 'map_location'; write place="),
        (lambda: gs.load("a", weights_only=True), "'weights_only'; leave it out"),
        (lambda: gs.jit.load("a", map_location="cpu"), "'map_location'; call set_device"),
        (lambda: dist.all_reduce(gs.ones([1]), async_op=True), "^all_reduce: .* sync_op=False"),
        (lambda: dist.load_state_dict({}, checkpoint_id="a"), "write path="),
        (lambda: gs.DataParallel(gs.nn.ReLU(), device_ids=[0]), "^DataParallel: .* 'device_ids'"),
        (lambda: gs.load("a", other=1), "unexpected keyword argument 'other'"),
    ],
)
def test_a_call_in_pytorchs_spelling_says_what_to_write(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_a_function_with_such_advice_can_be_pickled():
    assert pickle.loads(pickle.dumps(gs.load)) is gs.load
