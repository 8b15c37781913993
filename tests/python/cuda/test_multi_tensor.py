"""Optimizers and clipping take many tensors in one launch, and give what single launches give."""

import contextlib
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gradsmith as gs
from gradsmith import nn
from gradsmith import optimizer as optimizers
from gradsmith._modes.multi_tensor import multi_tensor_scope

RULES = {
    "SGD": partial(optimizers.SGD, weight_decay=gs.regularizer.L1Decay(0.1)),
    "Momentum": partial(optimizers.Momentum, rescale_grad=0.5),
    "AMSGrad": partial(optimizers.Adam, amsgrad=True, weight_decay=0.1),
    "AdamW": optimizers.AdamW,
    "AdamW with master weights": partial(optimizers.AdamW, multi_precision=True),
    "RMSProp": optimizers.RMSProp,
    "Adagrad": optimizers.Adagrad,
}
CLIPS = {
    "global": partial(nn.ClipGradByGlobalNorm, 1.0),
    "each": partial(nn.ClipGradByNorm, 1.0),
    "value": partial(nn.ClipGradByValue, 0.5),
}


def parameters_with_gradients(shapes, dtypes, place):
    rng, made = np.random.default_rng(0), []
    for i, shape in enumerate(shapes):
        value, gradient = (
            gs.to_tensor(each, dtypes[i % len(dtypes)], place=place)
            for each in rng.normal(size=(2, *shape))
        )
        made.append(nn.Parameter(value))
        made[-1].grad = gradient
    return made


@pytest.mark.parametrize("clip", CLIPS)
@pytest.mark.parametrize("rule", RULES)
def test_steps_give_the_cpus_results(assert_near, gpu, rule, clip):
    def trained(place):
        shapes = [(3,), (), (4097,), (0, 2), (5, 7), (2, 8200), (1,)]
        parameters = parameters_with_gradients(shapes, ["float32", "float64", "bfloat16"], place)
        optimizer = RULES[rule](0.1, parameters=parameters, grad_clip=CLIPS[clip]())
        optimizer.step(), optimizer.step()
        return parameters

    for got, wanted in zip(trained(gpu), trained("cpu"), strict=True):
        dtype = "float32" if got.dtype == "float64" else got.dtype.name  # The norm is a float32.
        assert_near([got.numpy().astype(float)], [wanted.numpy().astype(float)], dtype)


@pytest.mark.parametrize(
    ("rule", "clip", "dtype"),
    [
        *(("AdamW", clip, "float32") for clip in CLIPS),
        ("AdamW", "global", "float64"),
        ("AdamW with master weights", "global", "bfloat16"),
        *((rule, "global", "float32") for rule in RULES if "AdamW" not in rule),
    ],
)
def test_clipping_and_a_step_on_148_tensors_take_at_most_20_launches(
    count_launches, gpu, rule, clip, dtype
):
    parameters = parameters_with_gradients([(1 + i % 5, 3) for i in range(148)], [dtype], gpu)
    optimizer = RULES[rule](0.1, parameters=parameters, grad_clip=CLIPS[clip]())
    # The first step also fills the state.
    assert max(count_launches(optimizer.step) for _ in range(2)) <= 20


def test_the_count_holds_at_the_size_of_gpt_2(emulation, run_python):
    """The process ends before the emulation runs any kernel."""
    code = """
        import ctypes, os
        launches = ctypes.CDLL(os.environ["GRADSMITH_CUDA_LIBRARY"]).emulation_launches
        dtype, by_function = os.environ["CASE"].split()
        parameters = []
        for _ in range(148):
            parameters.append(gs._C._allocate_tensor(gs.Tensor, [840_000], dtype, "gpu"))
            parameters[-1].stop_gradient = False
            parameters[-1].grad = parameters[-1].detach()
        clip = None if by_function == "yes" else gs.nn.ClipGradByGlobalNorm(1.0)
        optimizer = gs.optimizer.AdamW(parameters=parameters, grad_clip=clip, multi_precision=True)
        for _ in range(2):
            before = launches()
            if clip is None:
                gs.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            print(launches() - before, flush=True)
        os._exit(0)
    """
    for case in ("float32 no", "bfloat16 no", "bfloat16 yes"):
        counts = list(map(int, run_python(code, CASE=case).stdout.split()))
        assert len(counts) == 2 and max(counts) <= 20, (case, counts)


@pytest.mark.parametrize("overflows", [False, True])
def test_a_scaler_checks_and_unscales_many_gradients_at_once(count_launches, gpu, overflows):
    parameters = parameters_with_gradients([(3,)] * 148, ["float32"], gpu)
    parameters[100].grad[1] = np.nan if overflows else 1
    optimizer, before = optimizers.SGD(parameters=parameters), parameters[0].tolist()
    scaler = gs.amp.GradScaler(init_loss_scaling=2.0)
    scaler.scale(parameters[0].sum())
    assert count_launches(scaler.step, optimizer) <= 8
    assert (parameters[0].tolist() == before) == overflows


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_clipping_functions_and_a_step_do_too(count_launches, gpu, dtype):
    parameters = parameters_with_gradients([(3,)] * 148, [dtype], gpu)
    optimizer = optimizers.AdamW(parameters=parameters)
    launches = count_launches(nn.utils.clip_grad_norm_, parameters, 1.0)
    assert launches + count_launches(optimizer.step) <= 20
    assert count_launches(nn.utils.clip_grad_value_, parameters, 0.01) == 1


def test_more_tensors_than_one_launch_holds(gpu):
    parameters = parameters_with_gradients([(2,)] * 600, ["float32"], gpu)
    before, gradient = gs.stack(parameters).numpy(), gs.stack([p.grad for p in parameters]).numpy()
    optimizers.SGD(1.0, parameters, grad_clip=nn.ClipGradByGlobalNorm(2.0)).step()
    expected = before - 2 * gradient / np.linalg.norm(gradient)
    np.testing.assert_allclose(gs.stack(parameters).numpy(), expected, atol=1e-6)


@pytest.mark.parametrize("order", [1, 2, 3.5, np.inf])
@pytest.mark.parametrize(
    ("dtype", "scale"), [("float32", 1e30), ("float32", 1e-30), ("float64", 1e200), ("float16", 1)]
)
def test_norms_neither_overflow_nor_hide_what_is_not_finite(gpu, rng, order, dtype, scale):
    x = gs.to_tensor(rng.normal(size=17_000) * scale, dtype, place=gpu)
    parts = [x, x[1:50], x[:60].reshape([6, 10]).T, x[:90:3], x[:0], x[:9] * 0]
    expected = [
        np.linalg.norm(np.append(each.numpy().astype(float), 0) / scale, order) * scale
        for each in parts
    ]
    np.testing.assert_allclose(gs._C._norms(parts, order).numpy(), expected, rtol=1e-5)
    x[3], x[16_900] = -np.inf, np.nan
    assert str(gs._C._norms([x[:9], x, x[9:]], order).tolist()) == "[inf, nan, nan]"


STEPS = {
    "add": lambda a, b: a.add_(b),
    "scale": lambda a, b: a.scale_(0.5, 1.0),
    "copy": lambda a, b: a.copy_(b),
    "fill": lambda a, b: a.fill_(2),
    "through a temporary": lambda a, b: a.copy_(b.astype("float64") * a),
    "by one element": lambda a, b: a.add_(b[1]),
    "update": lambda a, b: gs._C._sgd_(a, b, 0.25, 0.0),
    "never deferred": lambda a, b: a.copy_(b.sin()),
    "product": lambda a, b: a.copy_(nn.functional.linear(b[::-1], gs.diag(a.clip(-1, 1)), a)),
    "upload": lambda a, b: a.copy_(gs.to_tensor([1.0, 2.0, 3.0, 4.0], place="cpu")),
    "read": lambda a, b: a.add_(b[0].item()),
}


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 5), st.integers(0, 5)), max_size=14
    )
)
def test_any_program_gives_the_same_within_a_scope(program):
    def run(scope):
        memory = gs.arange(8.0).cuda()
        tensors = [memory[:4], memory[4:], memory[2:6], *(memory[:4] + i for i in range(3))]
        with scope:
            for name, target, source in program:
                STEPS[name](tensors[target], tensors[source])
        return str([each.tolist() for each in tensors])

    assert run(multi_tensor_scope()) == run(contextlib.nullcontext())


def test_a_scope_launches_its_work_when_it_ends_even_by_an_error(emulation, gpu):
    x = gs.ones([3]).to(gpu)
    before = emulation.emulation_launches()
    with pytest.raises(KeyError), multi_tensor_scope():
        x.add_(1)
        assert emulation.emulation_launches() == before
        raise KeyError
    assert emulation.emulation_launches() == before + 1 and x.tolist() == [2, 2, 2]


def test_a_scope_does_not_keep_every_temporary(emulation, run_python):
    code = """
        from gradsmith._modes.multi_tensor import multi_tensor_scope
        gs.set_device("gpu")
        with multi_tensor_scope():
            for _ in range(100):
                gs._C._allocate_tensor(gs.Tensor, [1 << 22], "float32", "gpu")[:4].fill_(1)
        print(gs.device.max_memory_allocated() >> 20)
    """
    assert int(run_python(code).stdout) < 300
    assert int(run_python(code, GRADSMITH_EMULATED_MEGABYTES="40").stdout) <= 40


def test_a_large_call_on_mixed_dtypes_is_launched_at_once(agrees, count_launches, gpu, rng):
    x = rng.normal(size=(1 << 18) + 3).astype("float32")
    agrees(lambda x: x + x[::-1].astype("bfloat16").contiguous(), x)
    wide = gs.to_tensor(x, place=gpu)
    assert count_launches(gs.add, wide, wide.astype("float16")) == 1
