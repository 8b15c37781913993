import copy
import itertools
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

import gradsmith as gs

BOTH = r"(?=.*Place\(cpu\))(?=.*Place\(gpu:0\))"


def test_the_example_of_the_manual_holds(gpu):
    page = (Path(__file__).parents[3] / "docs" / "gpu.md").read_text(encoding="utf-8")
    names = {}
    exec(page.partition("```python\n")[2].partition("```")[0], names)
    assert names["x"].grad.place == gpu


def test_a_place_has_several_spellings(gpu):
    for name in ("gpu", "gpu:0", "cuda", "cuda:0", "Place(gpu:0)", gs.CUDAPlace(0)):
        assert gs.to_tensor(1.0, place=name).place == gpu
    assert repr(gpu) == "Place(gpu:0)" and gpu.get_device_id() == 0
    assert gpu.is_gpu_place() and not gpu.is_cpu_place() and gpu != gs.CPUPlace()
    assert len({gpu, copy.copy(gpu), pickle.loads(pickle.dumps(gpu)), gs.CPUPlace()}) == 2
    assert "place=Place(gpu:0)" in repr(gs.ones([2]).cuda())


@pytest.mark.parametrize("ask", [gs.CUDAPlace, gs.ones([1]).cuda, gs.device.memory_allocated])
def test_a_gpu_that_is_not_there_is_refused(ask):
    for index in (-1, 99, 256):
        with pytest.raises(ValueError, match=rf"no Place\(gpu:{index}\): this process sees \d"):
            ask(index)
    with pytest.raises(TypeError, match="must be an int"):
        ask(0.5)


def test_set_device_decides_where_new_tensors_go(gpu):
    on_cpu = gs.ones([2])
    assert gs.set_device("gpu") == gpu and gs.get_device() == "gpu:0"
    made = [gs.zeros([2]), gs.eye(2), gs.randn([2]), gs.randperm(3), gs.add(1, 2)]
    made += [gs.to_tensor([1]), gs.to_tensor(on_cpu), gs.Tensor([1]), gs.nn.Linear(2, 2).weight]
    thread = threading.Thread(target=lambda: made.append(gs.ones([1])))
    thread.start(), thread.join()
    assert [each.place for each in made] == [gpu] * 10
    kept = [
        gs.zeros_like(on_cpu),
        gs.Tensor(on_cpu),
        on_cpu + np.ones(2),
        gs.from_numpy(np.ones(1)),
    ]
    assert all(each.place.is_cpu_place() for each in kept)


def test_to_takes_a_place_a_dtype_or_a_tensor(gpu):
    x = gs.to_tensor([1.5, -2.0])
    like = gs.zeros([1], "float16").cuda()
    for moved in (
        x.to("gpu", "float16"),
        x.to(gpu, gs.float16, False),
        x.to(device="gpu:0", dtype=np.float16, blocking=True),
        x.to(like),
        x.to(other=like),
        x.cuda(0).to("float16"),
    ):
        assert (moved.place, moved.dtype, moved.tolist()) == (gpu, gs.float16, [1.5, -2.0])
    assert x.to("cpu") is x.cpu() is x.to() is x.to("float32") is x
    assert like.cuda() is like.to(gpu) is like


@pytest.mark.parametrize(
    ("args", "kwargs", "error", "text"),
    [
        (["gpu", "cpu"], {}, TypeError, "'device' twice"),
        (["gpu:x"], {}, ValueError, "no place 'gpu:x'"),
        (["float33"], {}, TypeError, "float33"),
        ([], {"place": "gpu"}, TypeError, "keyword argument 'place'"),
        ([], {"device": 0}, TypeError, "a place or its name"),
        ([], {"blocking": 1}, TypeError, "'blocking'"),
        ([gs.ones([1]), "gpu"], {}, TypeError, "stands for both"),
    ],
)
def test_to_refuses_what_it_cannot_read(args, kwargs, error, text):
    with pytest.raises(error, match=rf"^to\b.*{text}"):
        gs.ones([1]).to(*args, **kwargs)


@pytest.mark.parametrize("shape", [(), (0, 3), (5, 7)])
def test_any_layout_survives_a_round_trip(shape, rng):
    array = rng.normal(size=shape)
    np.testing.assert_array_equal(gs.to_tensor(array).T.cuda().T.cpu().numpy(), array)
    expanded = gs.to_tensor(array).cuda().expand([2, *shape])
    assert expanded.tolist() == expanded.cpu().tolist() == [array.tolist()] * 2


def test_copies_are_differentiable_to_any_order(leaf, gpu):
    x = leaf([1.0, 2.0])
    y = (x.to(gpu, "float32") ** 3).cpu() * x
    (slope,) = gs.grad(y.sum(), x, create_graph=True)
    slope.sum().backward()
    assert (slope.tolist(), x.grad.tolist()) == ([4, 32], [12, 48])
    assert (slope.place, x.grad.place, x.grad.dtype) == (x.place, x.place, x.dtype)


def test_copy_and_the_setters_write_onto_the_destinations_place(leaf, gpu):
    row, target = leaf([1.0, 2.0]), gs.zeros([3, 4]).cuda()
    target[:, ::2].copy_(row)
    (target * target).sum().backward()
    assert target.tolist() == [[1, 0, 2, 0]] * 3 and row.grad.tolist() == [6, 12]
    weight = gs.zeros([2], "float64").cuda()
    weight.set_value(row)
    assert (weight.place, weight.tolist()) == (gpu, [1, 2])
    weight.set_tensor(gs.arange(3))
    assert (weight.place, weight.tolist()) == (gpu, [0, 1, 2])


def test_a_copy_between_gpus_waits_for_both_of_them(gpu, second_gpu):
    x = gs.arange(1000.0).to(gpu)
    x.stop_gradient = False
    target = gs.ones([1000]).to(second_gpu) * 5
    before = target + 1  # Still queued when the copy overwrites its input.
    target.copy_(x * 2)
    (target * before).sum().backward()
    assert x.grad.place == gpu and x.grad.tolist() == [12] * 1000
    assert target.place == second_gpu and target.tolist() == list(range(0, 2000, 2))
    with pytest.raises(ValueError, match=r"Place\(gpu:0\) and Place\(gpu:1\)"):
        x + target


MIXTURES = [
    "here + there",
    "there.add_(here)",
    "here @ there",
    "gs.concat([here, there])",
    "gs.where(here > 0, there, 0)",
    "there[here.astype('int64')]",
    "here[there > 0]",
    "there.__setitem__(0, here[0])",
    "there.__setitem__([0], here[0])",
    "gs.nn.functional.cross_entropy(there, here[0].astype('int64'))",
]


@pytest.mark.parametrize("expression", MIXTURES)
def test_mixing_places_is_an_error_that_names_both(expression):
    here, there = gs.ones([2, 2]), gs.ones([2, 2]).cuda()
    with pytest.raises(ValueError, match=BOTH):
        eval(expression, {"gs": gs, "here": here, "there": there})
    assert there.tolist() == [[1, 1], [1, 1]] and there.inplace_version == 0


def test_a_gradient_from_the_user_must_be_on_its_tensors_place(gpu):
    class Astray(gs.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            return gs.ones([2])

    x = gs.to_tensor([1.0, 2.0], place=gpu, stop_gradient=False)
    hooked = x * 2
    hooked.register_hook(lambda grad: grad.cpu())
    for attempt in (
        lambda: (x * 2).backward(gs.ones([2])),
        lambda: setattr(x, "grad", gs.ones([2])),
        hooked.sum().backward,
        Astray.apply(x).sum().backward,
    ):
        with pytest.raises(ValueError, match=BOTH):
            attempt()
    assert x.grad is None


def test_arrays_and_lists_go_to_the_tensor_that_they_meet(gpu):
    x = gs.arange(4.0).cuda()
    x[[0, 1]] = np.array([7, 8])
    x[2:] = [x[3], 9]
    results = [np.ones(4, "float32") + x, x[np.array([True, False, True, False])], x[[[3]]]]
    assert [each.tolist() for each in results] == [[8, 9, 4, 10], [7, 3], [[9]]]
    assert all(each.place == gpu for each in results)


def test_gradients_that_nothing_gave_are_on_the_tensors_place(gpu):
    x = gs.to_tensor([1.0, 2.0], place=gpu, stop_gradient=False)
    x.split(2)[0].backward()
    assert (x.grad.place, x.grad.tolist()) == (gpu, [1, 0])
    x.clear_grad()
    assert (x.grad.place, x.grad.tolist()) == (gpu, [0, 0])


def test_the_derivative_helpers_follow_their_inputs(gpu):
    x = gs.to_tensor([1.0, 2.0], "float64", gpu, stop_gradient=False)
    assert gs.autograd.gradcheck(gs.sin, [x])
    _, slope = gs.autograd.jvp(gs.square, x)
    assert (slope.place, slope.tolist()) == (gpu, [2, 4])


def test_a_layer_and_its_optimizer_go_on_after_a_move(gpu, rng):
    inputs = rng.normal(size=(8, 3)).astype("float32")

    def train(places, dtype):
        gs.seed(1)
        model = gs.nn.Linear(3, 2).to(dtype=dtype)
        weight = model.weight
        optimizer = gs.optimizer.Adam(0.1, parameters=model.parameters(), multi_precision=True)
        for place, next_place in itertools.pairwise(places):
            model(gs.to_tensor(inputs, dtype, place)).square().mean().backward()
            assert model.to(next_place) is model and model.weight is weight
            assert str(weight.place) == str(weight.grad.place) == f"Place({next_place})"
            optimizer.step()
            optimizer.clear_grad()
        return weight.numpy().astype(float)

    for dtype, tolerance in (("float32", 1e-5), ("bfloat16", 1e-2)):
        moved = train(["cpu", "cpu", "gpu:0", "gpu:0", "cpu", "cpu"], dtype)
        np.testing.assert_allclose(moved, train(["cpu"] * 6, dtype), atol=tolerance)


def test_a_state_dict_loads_across_places(gpu):
    source, target = gs.nn.Linear(3, 2), gs.nn.Linear(3, 2).to(gpu)
    target.set_state_dict(source.state_dict())
    assert target.weight.place == gpu and target.weight.tolist() == source.weight.tolist()


def test_threads_share_the_gpus():
    count, totals = gs.device.cuda.device_count(), {}

    def work(number):
        x = gs.to_tensor(np.full(300, number), "float32", f"gpu:{number % count}", False)
        for _ in range(30):
            (x.cpu().cuda(0) * 2).sum().backward()
        totals[number] = (x.grad * x).sum().item()

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    [each.start() for each in threads], [each.join() for each in threads]
    assert totals == {number: 300 * 60 * number for number in range(4)}


def test_a_forked_child_keeps_the_cpu_and_is_told_why_it_has_no_gpu(run_python):
    result = run_python("""
        import os, sys
        x = gs.ones([2]).cuda()
        if os.fork() == 0:
            try:
                x + 1
            except RuntimeError as error:
                print(error, gs.ones([2]).sum().item())
            del x
            sys.exit()
        assert os.wait()[1] == 0 and x.sum().item() == 2
    """)
    assert "'spawn' start method 2.0" in result.stdout and "Traceback" not in result.stderr


@pytest.mark.parametrize(("before", "after"), [("cpu", "gpu:0"), ("gpu:0", "cpu")])
def test_a_move_between_forward_and_backward_keeps_the_gradient(before, after):
    class Twice(gs.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, gradient: gradient * 2)

    net = gs.nn.Linear(2, 1).to(before)
    x = gs.to_tensor([[1.0, 2]], place=before)
    y = net(x).sum() + net.weight[1].sum() + Twice.apply(net.bias).sum()
    net.to(after, "float64")
    y.backward()
    assert net.weight.grad.place == net.weight.place != x.place
    assert net.weight.grad.tolist() == [[1], [3]] and net.bias.grad.tolist() == [3]


def test_a_write_through_another_view_of_shared_gpu_memory_is_found():
    x = gs.ones([3], "float32").to("gpu:0")
    capsule = gs.to_dlpack(x)
    w = gs.to_tensor([1.0, 2], place="gpu:0", stop_gradient=False)
    (x[1:] * w).backward()
    assert w.grad.tolist() == [1, 1]
    y = x[1:] * w
    gs.from_dlpack(capsule).zero_()
    with pytest.raises(RuntimeError, match="has since overwritten it"):
        y.backward()
