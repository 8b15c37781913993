"""Distributed tensors. Each rank runs every check."""

import copy
import io
import itertools
import pickle
import tempfile
from contextlib import contextmanager, nullcontext, suppress

import numpy as np
import pytest

import gradsmith as gs
import gradsmith.distributed as dist
import gradsmith.nn.functional as F
from gradsmith import nn
from gradsmith.distributed import Replicate, Shard

RANK, SIZE = dist.get_rank(), dist.get_world_size()
MESH = dist.ProcessMesh(list(range(SIZE)), ["x"])
close, same = np.testing.assert_allclose, np.testing.assert_array_equal


def values(*shape):
    return np.cos(np.arange(np.prod(shape, dtype=int)) + len(shape)).reshape(shape)


def spread(data, axis, mesh=MESH, **options):
    return dist.shard_tensor(data, mesh, [Replicate() if axis is None else Shard(axis)], **options)


def check_a_rank_holds_only_its_own_part():
    for rows in (5, 1, 0):
        whole = values(rows, 3)
        x = spread(whole + RANK, -2)
        length = -(-rows // SIZE)
        same(x.local_value(), whole[RANK * length : (RANK + 1) * length])
        assert x.local_value().is_contiguous() and not x.local_value().is_dist()
        assert (x.shape, x.size, len(x), x.is_dist()) == ([rows, 3], rows * 3, rows, True)
        assert (x.placements, x.process_mesh) == ([Shard(0)], MESH)
        same(x, whole)
        assert [row.tolist() for row in x] == x.tolist() == whole.tolist()
    assert spread([7], 0).item() == 7 and gs.ones([3])[: spread([2], 0)].shape == [2]
    same(gs.to_tensor([x, x]), np.stack([whole, whole]))
    plain = gs.ones([1])
    assert (plain.is_dist(), plain.placements, plain.process_mesh) == (False, None, None)
    if RANK == 0:
        assert "placements=[Shard(dim=0)]" in repr(x)
    backwards = spread(np.arange(SIZE), 0, dist.ProcessMesh(range(SIZE)[::-1]))
    assert backwards.local_value().item() == SIZE - 1 - RANK
    same(dist.reshard(backwards, MESH, [Shard(0)]).local_value(), [RANK])
    if RANK != 1:
        some = dist.ProcessMesh([each for each in range(SIZE) if each != 1])
        assert spread(np.arange(5), 0, some).sum().item() == 10


def check_reshard_has_gradients_of_two_orders():
    whole, weights = values(3, 5), gs.to_tensor(values(15).reshape(3, 5))
    for first, second in itertools.product((0, 1, None), repeat=2):
        x = spread(whole, first, stop_gradient=False)
        y = dist.reshard(x, MESH, spread(whole, second).placements)
        assert y.placements == spread(whole, second).placements
        (slope,) = gs.grad((dist.unshard_dtensor(y**3) * weights).sum(), x, create_graph=True)
        close(slope, 3 * whole**2 * weights.numpy())
        slope.backward(weights)
        close(x.grad, 6 * whole * weights.numpy() ** 2)
        assert slope.placements == x.grad.placements == x.placements
    leaf = gs.to_tensor(whole, stop_gradient=False)
    (spread(leaf * 2, 1) * weights).backward()
    close(leaf.grad, 2 * weights.numpy())


def check_elementwise_ops_stay_sharded():
    x, column = spread(values(5, 4), 1), spread(values(5, 1), 1, stop_gradient=False)
    for result in (x.exp() + 1, gs.ones([3, 1, 1]) * x, column * x, x.astype("float16"), x > 0):
        assert result.placements == [Shard(result.ndim - 1)]
    assert gs.zeros_like(x).placements == x.detach().placements == [Shard(1)]
    (column * x).backward()
    close(column.grad, values(5, 4).sum(1, keepdims=True))
    assert x.add_(spread(values(5, 4), 0)) is x and x.placements == [Shard(1)]
    plain = gs.zeros([5, 4], "float64").add_(x)
    close(plain, 2 * values(5, 4))
    assert not plain.is_dist() and x.sum().placements == [Replicate()]


def check_matmul_follows_its_rule():
    expected = {
        (0, None): 0,
        (None, 1): 1,
        (1, 0): None,
        (None, 0): None,
        (0, 1): 1,
        (1, None): None,
    }
    for (left, right), axis in expected.items():
        product = spread(values(5, 3), left) @ spread(values(3, 7), right)
        assert product.placements == spread(values(5, 7), axis).placements
    shapes = [((2, 5, 3), (3, 4)), ((3,), (2, 3, 4)), ((2, 1, 3, 3), (5, 3, 3)), ((3,), (3,))]
    for (first, second), flips in itertools.product(shapes, (False, True)):
        arrays = values(*first), values(*second)
        flip = flips and first[-2:] == (3, 3)
        for axes in itertools.product([None, *range(len(first))], [None, *range(len(second))]):
            found = []
            for inputs in (map(gs.to_tensor, arrays), map(spread, arrays, axes)):
                x, y = (each.requires_grad_() for each in inputs)
                product = gs.matmul(x, y, flip, flip)
                gradients = gs.grad(product.sin(), [x, y], create_graph=True)
                found.append([product, *gs.grad([g.square() for g in gradients], [x, y])])
            for actual, wanted in zip(found[1], found[0], strict=True):
                close(actual, wanted, 1e-9, 1e-12)


def check_a_narrow_product_is_rounded_only_after_the_sum_over_the_ranks():
    for dtype, left, right, expected in [
        ("float16", [256, 256], [300, -299], 258),
        ("bfloat16", [1, 1, 1, 1], [256, 1, -256, 0], 3),
        ("float8_e4m3fn", [16, 16], [32, -30], 32),  # The nearest to 34 that is even.
    ]:
        x, weight, bias = (gs.to_tensor(each).astype(dtype) for each in (left, right, [2]))
        weight = spread(weight[:, None], 0, stop_gradient=False)
        result = F.linear(x, weight, bias)
        assert (result.item(), result.dtype) == (expected, dtype)
        result.backward()
        assert weight.grad.T.tolist() == [left]
    with gs.amp.auto_cast(dtype="float16"):
        assert (gs.full([2], 256.0) @ spread([300.0, -299.0], 0)).item() == 256
    half = spread(gs.full([2], 300.0, "float16"), 0)
    assert F.linear(half, half[:, None], gs.ones([1])).item() == 180001


def check_writes_reach_the_shards():
    x, expected = spread(values(5, 2), 0), values(5, 2)
    for index, value in (((slice(1, 4), 0), 9), ([0, 4], values(2, 2)), (expected > 0.5, -1)):
        x[index] = expected[index] = value
    x[:, 1] = spread(np.arange(5.0), 0)
    expected[:, 1] = np.arange(5)
    same(x.cumsum_(0), expected.cumsum(0))
    for view in (x[0], x.T, x.reshape([-1])):
        with pytest.raises((RuntimeError, ValueError), match="read-only"):
            view.add_(1)
        gs.to_tensor(view).add_(1)
    with pytest.raises(ValueError, match=r"view of a sharded tensor.*x\[0\] = x\[0\] \+ 1"):
        x[0] += 1
    with pytest.raises(ValueError, match="view of a sharded tensor"):
        x.T[0][1] = 1
    leaf, value = spread(values(5), 0, stop_gradient=False), gs.to_tensor(2.0, stop_gradient=False)
    with pytest.raises(RuntimeError, match="leaf"):
        leaf[0] = 1
    h = leaf * 2
    h[3:] = value
    (h * gs.arange(5.0)).backward()
    assert (leaf.grad.tolist(), value.grad.item()) == ([0, 2, 4, 0, 0], 7)
    norm = nn.BatchNorm1D(3, momentum=0)
    norm._mean = spread(norm._mean, 0)
    norm(spread(gs.to_tensor(values(4, 3), "float32"), 0))
    close(norm._mean, values(4, 3).mean(0), 1e-5)


def check_a_rank_with_an_empty_part_counts_a_write_too():
    x = spread([1.0], 0)
    x.add_(1)
    x.set_value(np.ones(1, "float32"))
    assert x.inplace_version == 2


def check_a_scaler_keeps_gradients_that_are_too_small_for_the_parameters_dtype():
    for axis in (None, 0):
        layer = nn.Linear(2, 1)
        layer.weight, layer.bias = spread(layer.weight, None), spread(layer.bias, axis)
        sgd = gs.optimizer.SGD(1e8, parameters=layer.parameters())
        layer, sgd = gs.amp.decorate(layer, sgd, "O2", "float16")
        scaler = gs.amp.GradScaler(init_loss_scaling=2**15)
        scaler.scale(layer(gs.ones([1, 2], "float16")).astype("float32").sum() * 1e-8).backward()
        scaler.step(sgd)
        close(layer.bias.numpy(), -1, 1e-2)


def check_setters():
    for dtype in ("float32", "float8_e4m3fn", "float8_e5m2"):
        first, second = (gs.to_tensor(values(5, 3) * k).astype(dtype) for k in (1, 3))
        x = spread(gs.zeros([5, 3], dtype), 0)
        for source, wanted in (
            (first.numpy(), first),
            (second, second),
            (spread(first, 1), first),
            (spread(second, None), second),
        ):
            x.set_value(source)
            assert x.numpy().tobytes() == wanted.numpy().tobytes() and x.placements == [Shard(0)]
        x.set_tensor(spread(first.T, 1))
        assert (x.shape, x.placements, x.dtype) == ([3, 5], [Shard(1)], dtype)
        for target, source in ((x, first), (first, x)):
            with pytest.raises(TypeError, match="only one of the two tensors is distributed"):
                target.set_tensor(source)
        with pytest.raises(ValueError, match=r"has shape \[3, 5\], got \[5, 3\]"):
            x.set_value(first)
        assert x.numpy().tobytes() == first.T.numpy().tobytes()


def check_hooks_and_assigned_gradients():
    x, seen = spread(values(5), 0, stop_gradient=False), []
    x.register_hook(lambda gradient: seen.append(gradient.placements) or gradient.flip(0))
    (x * gs.arange(5.0)).backward()
    assert seen == [[Shard(0)]] and x.grad.tolist() == [4, 3, 2, 1, 0]
    x.grad = gs.to_tensor(values(5))
    same(x.grad, values(5))


def check_a_hook_sees_the_layout_that_set_tensor_gave():
    backwards = dist.ProcessMesh(range(SIZE)[::-1])
    layer, seen = nn.Linear(4, 4), []
    x = layer.weight = spread(layer.weight, 0)
    x.register_hook(lambda g: seen.append((g.placements, g.process_mesh, g.tolist())) or g.flip(0))
    layer.to(dtype="float64")
    for shape, axis, mesh in [((4, 4), 1, MESH), ((4, 4), 1, backwards), ((3, 5), None, MESH)]:
        x.set_tensor(spread(values(*shape), axis, mesh))
        (x * gs.to_tensor(values(*shape))).backward()
        assert seen.pop() == (x.placements, mesh, values(*shape).tolist())
        same(x.grad, values(*shape)[::-1])
        x.grad = None
    # The hook of a result belongs to its old value.
    h = spread(values(4, 4), 0, stop_gradient=False) * 2
    h.register_hook(lambda gradient: seen.append(gradient.placements))
    total = h.sum()
    h.set_tensor(spread(values(4, 4), 1))
    total.backward()
    assert seen == [[Shard(0)]]


def check_an_older_graph_adds_nothing_to_a_gradient_in_another_layout():
    x = spread(values(2 * SIZE, 2), 0, stop_gradient=False)
    total = (x + 1).sum()
    x.set_tensor(spread(values(2, 2 * SIZE), 1))  # The local part keeps its shape.
    with suppress(RuntimeError):
        total.backward()
    assert x.grad is None


def disagreement(text="the ranks disagree"):
    return pytest.raises(ValueError, match=text) if SIZE > 1 else nullcontext()


def check_a_rank_that_gathers_alone_gets_no_part_of_another_tensor():
    x, y = (spread(values(4) + k, 0, stop_gradient=False) for k in range(2))
    (older,), (newer,) = gs.grad(x * 2, x), gs.grad(x * 3, x)
    (x * y).backward()
    twin, filled, indexed, loaded = (copy.deepcopy(x) for _ in range(4))
    with gs.no_grad(), shared_folder() as folder:
        twin.add_(y)
        filled.set_value(y)
        indexed[0] = 5
        dist.save_state_dict({"y": y}, folder)
        dist.load_state_dict({"y": loaded}, folder)
    pairs = [(x, each) for each in (y, x.grad, x.exp(), twin, filled, indexed, loaded)]
    pairs += [(older, newer), (x.sin(), x.cos()), (x + y, x + x), (x * 2, x * 3)]
    readers = (gs.Tensor.numpy, gs.Tensor.tolist, dist.unshard_dtensor, gs.sum, pickle.dumps)
    for (ours, theirs), read in zip(pairs, itertools.cycle(readers)):
        with gs.no_grad(), disagreement():
            read(theirs if RANK else ours)
    with gs.no_grad(), disagreement("a call of the gathering.*a call of add_.*every rank"):
        x.add_(y) if RANK else x.numpy()  # Its next gather would have the new values.
    with shared_folder() as folder, disagreement("different tensors as 'x'"):
        dist.save_state_dict({"x": y if RANK else x}, folder)
    same(y, values(4) + 1)


def check_operands_that_differ_between_the_ranks_raise_and_change_nothing():
    x, whole = (spread(values(4, 4), axis, stop_gradient=False) for axis in (0, None))
    own, odd = gs.to_tensor(values(4, 4)), int(RANK == SIZE - 1)
    own[3, 3] += odd
    versions = x.inplace_version, whole.inplace_version
    for mistake in [
        lambda: x + own,
        lambda: own.T @ x,
        lambda: own @ whole,
        lambda: gs.concat([x, own]),
        lambda: gs.where(own > values(4, 4)[3, 3], x, x),
        lambda: x * (1 + odd * 1e-15),
        lambda: x.sum(odd),
        lambda: x.astype("float32" if odd else "float16"),
        lambda: gs.matmul(x, x, bool(odd)),
        lambda: x[odd],
        lambda: x[[0, odd]],
        lambda: x + whole * odd,
        lambda: dist.reshard(whole, MESH, [Shard(odd)]),
        lambda: spread(own.clone().requires_grad_() * 2, 0),
        lambda: x.set_value(own.numpy()),
        lambda: setattr(x, "grad", own),
        lambda: (x * 2).backward(own),
        lambda: (whole.sum() * odd).backward(),
        lambda: gs.grad(x.sum() * odd, x),
        lambda: (dist.unshard_dtensor(x) * own).backward(),
        lambda: (gs.ones([4, 4], "float64").mul_(whole) * own).backward(),
        lambda: (h := x * 2).register_hook(lambda _: own) and h.backward(),
    ][: 99 * (SIZE > 1)]:
        with disagreement():
            mistake()
    for target, (index, value) in itertools.product(
        (x, whole), [(0, odd), (slice(odd, 3), 1), (np.array([odd]), 1), (..., own)]
    ):
        if SIZE > 1:
            with gs.no_grad(), disagreement():
                target[index] = value
            with gs.no_grad(), disagreement(r"rank 0 has 'y' as 0, and rank . has 'y' as 1"):
                target.add_(odd)
    assert x.grad is whole.grad is None and (x.inplace_version, whole.inplace_version) == versions
    whole.grad = gs.ones_like(whole)
    with disagreement():
        gs.optimizer.SGD(0.1 + odd, [whole]).step()
    # Only values count, and not where they lie.
    same(x + (gs.to_tensor(values(4, 4).T.copy()).T if odd else own), 2 * values(4, 4))


def check_one_rank_alone_may_report_on_what_it_holds():
    x = spread(values(4), 0, stop_gradient=False)
    loss, part = (x * x).sum(), x.local_value()
    if RANK == 0:
        expected = (values(4) ** 2).sum()
        total, plain = 0 + loss.detach(), gs.zeros([], "float64")
        total += loss / 2
        plain += loss
        close([total.item(), plain.item(), loss.numpy()], [1.5 * expected, expected, expected])
        close(copy.deepcopy(x).detach().exp().local_value(), part.exp())
        x.register_hook(lambda gradient: repr(gradient) and gradient)
    loss.backward()
    close(x.grad, 2 * values(4))
    same(gs.full([4], float(RANK), "float64").copy_(x), values(4))


def check_the_narrow_gradient_of_a_replicated_input_is_summed_before_it_is_rounded():
    def column(x, is_row=False):
        return dist.reshard(x[None] if is_row else x[:, None], MESH, [Shard(int(is_row))])

    for other, multiply in [
        ("float16", lambda x, w: x * w),
        ("float16", lambda x, w: x.clone().mul_(w)),
        ("float32", lambda x, w: x * w),
        ("float16", lambda x, w: column(x) @ w[None]),
        ("float16", lambda x, w: F.linear(w[None], column(x, True))),
    ]:
        w = spread(gs.ones([1], "float16"), None, stop_gradient=False)
        y = multiply(x := spread(gs.to_tensor([200, 200, -200, -199], other), 0), w)
        assert y.dtype == other and y.flatten().tolist() == [200, 200, -200, -199]
        assert (x * w).placements == [Shard(0)]
        y.backward(gs.full(y.shape, 256, other))
        assert w.grad.tolist() == [256]


def check_an_unsharded_parameter_passes_its_gradient_on_until_a_layer_takes_it():
    for axis in (0, None):
        layer = nn.Linear(3, 2)
        old = layer.weight = spread(layer.weight, axis)
        whole = dist.unshard_dtensor(old)
        assert isinstance(whole, nn.Parameter) and whole.name == old.name and not whole.is_dist()
        (old.sum() + (whole * 2).sum()).backward()
        assert (old.grad.tolist(), whole.grad.tolist()) == ([[3, 3]] * 3, [[2, 2]] * 3)
        again = spread(dist.unshard_dtensor(old), 1)
        assert gs.grad(again * 5, old)[0].tolist() == [[5, 5]] * 3
        for new in (dist.unshard_dtensor(old), spread(dist.unshard_dtensor(old), 1)):
            layer.weight = new
            layer(gs.ones([3])).backward()
            gs.optimizer.SGD(1.0, [layer.weight]).step()
            close(layer.weight, old.numpy() - 1, 1e-6)
        assert old.grad.tolist() == [[3, 3]] * 3


def mlp(is_parallel):
    gs.seed(1)
    up, down = nn.Linear(6, 13), nn.Linear(13, 3)
    if is_parallel:
        names = [up.weight.name, down.bias.name]
        up.weight, up.bias = spread(up.weight, 1), spread(up.bias, 0)
        down.weight, down.bias = spread(down.weight, 0), spread(down.bias, None)
        assert [up.weight.name, down.bias.name] == names
    return nn.Sequential(up, nn.GELU(), nn.Dropout(0.1), down, nn.LayerNorm(3))


def check_a_tensor_parallel_mlp_trains_as_in_one_process():
    for amp, tolerance in ((False, 1e-4), (True, 0.05)):
        found = []
        for model in map(mlp, (False, True)):
            clip = nn.ClipGradByGlobalNorm(0.5)
            optimizer = gs.optimizer.AdamW(0.01, parameters=model.parameters(), grad_clip=clip)
            scaler = gs.amp.GradScaler(amp, 8.0)
            for _ in range(20):
                with gs.amp.auto_cast(amp):
                    logits = gs.autograd.recompute(model, gs.randn([9, 6]))
                    loss = F.cross_entropy(logits, gs.randint(0, 3, [9]))
                scaler.scale(loss).backward()
                scaler.minimize(optimizer, loss)
                optimizer.clear_grad()
            found.append([each.numpy() for each in model.parameters()])
        for actual, wanted in zip(found[1], found[0], strict=True):
            close(actual, wanted, 0, tolerance / 10)
    assert abs(found[0][0] - mlp(False)[0].weight.numpy()).max() > 0.05
    state = optimizer.state_dict()[f"{model[0].weight.name}_moment1_0"]
    assert state.placements == model[0](gs.ones([2, 6])).placements == [Shard(1)]
    other = copy.deepcopy(model).to(dtype="float64")
    assert other[3].weight.placements == [Shard(0)]
    same(dist.unshard_dtensor(other[3].weight), model[3].weight)


@contextmanager
def shared_folder():
    with tempfile.TemporaryDirectory() as own:
        dist.broadcast_object_list(folders := [own], 0)
        yield folders[0]
        dist.barrier()


def check_a_checkpoint_has_lists_and_the_values_of_each_rank():
    with shared_folder() as folder:
        saved = {"nets": [{"w": spread(values(3, 2), 0)}, (gs.ones([1]), 7)], RANK: -RANK}
        dist.save_state_dict(saved, folder)
        first, second = spread(np.zeros((3, 2)), 1), gs.zeros([1])
        dist.load_state_dict(state := {"nets": [{"w": first}, (second, 0)], RANK: None}, folder)
        same(first, values(3, 2))
        assert (second.item(), state["nets"][1][1], state[RANK]) == (1, 7, -RANK)
        dist.load_state_dict(state := {"nets": None}, folder)
        [net, (one, seven)] = state["nets"]
        same(net["w"], values(3, 2))
        assert (one.item(), seven, net["w"].is_dist()) == (1, 7, False)
        with pytest.raises(ValueError, match="'nets' has length 1, got 2"):
            dist.load_state_dict({"nets": [{"w": first}]}, folder)


def check_a_run_that_goes_back_to_a_checkpoint_keeps_nothing_of_its_later_state():
    used, idle = (nn.Parameter(np.ones(2)) for _ in range(2))
    optimizer = gs.optimizer.AdamW(0.1, parameters=[used, idle], weight_decay=0.5)

    def step(*parameters):
        sum(parameters).backward()
        optimizer.step()
        optimizer.clear_grad()

    with shared_folder() as folder:
        dist.save_state_dict({"idle": idle, "optimizer": optimizer.state_dict()}, folder)
        step(used, idle)
        dist.load_state_dict(state := {"idle": idle, "optimizer": optimizer.state_dict()}, folder)
    optimizer.set_state_dict(state["optimizer"])
    step(used)
    same(idle, [1, 1])


def check_a_save_to_several_folders_is_refused_and_spares_the_checkpoint():
    group, x = dist.new_group([0]), spread(values(4), 0)
    if SIZE == 1:
        return
    with shared_folder() as folder:
        dist.save_state_dict({"x": x}, folder)
        with pytest.raises((ValueError, RuntimeError), match="one folder that all ranks see"):
            dist.save_state_dict({"x": x * 2}, f"{folder}/other" if RANK else folder)
        if RANK:
            with pytest.warns(RuntimeWarning, match="save_state_dict: this rank is not in"):
                dist.save_state_dict({}, folder, group)
        dist.load_state_dict({"x": x.zero_()}, folder)
    same(x, values(4))


def check_mistakes():
    x = spread(values(4, 2), 0)

    class Same(gs.autograd.PyLayer):
        forward = backward = staticmethod(lambda ctx, x: x * 1)

    for error, text, mistake in [
        (ValueError, "one dimension", lambda: dist.ProcessMesh([[0], [1]])),
        (ValueError, "each once", lambda: dist.ProcessMesh([0, 0])),
        (ValueError, "cannot be in", lambda: spread([1], 0, dist.ProcessMesh(range(SIZE + 1)))),
        (IndexError, "out of range", lambda: spread([1], 1)),
        (TypeError, "must list a Shard", lambda: dist.shard_tensor([1], MESH, Shard(0))),
        (TypeError, "distributed already", lambda: spread(x, 0)),
        (TypeError, "not distributed", lambda: dist.unshard_dtensor(gs.ones([1]))),
        (ValueError, r"\[4, 2\] and \[3\]", lambda: x + spread(values(3), 0)),
        (ValueError, r"\[4, 2\] and \[4, 2\]", lambda: x @ x),
        (ValueError, "must be a vector", lambda: F.linear(x.T, x, x[:1])),
        (TypeError, "is sharded", lambda: gs.save({"x": x}, io.BytesIO())),
        (TypeError, "PyLayer takes no", lambda: Same.apply(x)),
        (BufferError, "local_value", lambda: gs.to_dlpack(x)),
        (TypeError, "local_value", lambda: dist.all_reduce(x)),
    ]:
        with pytest.raises(error, match=text):
            mistake()
    for function, given in (
        (lambda v: v * v.shape[0], x),
        (lambda v: x * x.shape[0] * v, gs.ones([])),
    ):
        same(gs.jit.to_static(function)(given), values(4, 2) * 4)
    if SIZE > 1:
        with pytest.raises(ValueError, match="two meshes"):
            x + spread(values(4, 2), 0, dist.ProcessMesh(range(SIZE)[::-1]))
        with pytest.raises(ValueError, match=r"shard_tensor: the ranks disagree.*dim=1"):
            spread(values(4, 4), RANK % 2)
        gs.seed(RANK)
        with pytest.raises(RuntimeError, match="other random numbers for each replica"):
            F.dropout(x)
