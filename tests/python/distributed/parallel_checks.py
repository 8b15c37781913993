"""DataParallel. Each rank runs every check, and compares with one model that sees all the data."""

import copy
import gc
import pickle
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import gradsmith as gs
import gradsmith.distributed as dist
import gradsmith.nn.functional as F
from gradsmith import io, nn
from gradsmith.autograd import PyLayer, recompute
from gradsmith.distributed._channel import Channel

RANK, SIZE = dist.get_rank(), dist.get_world_size()
TINY = {"comm_buffer_size": 1e-4, "last_comm_buffer_size": 1e-4}  # A bucket for each parameter.
gs.set_default_dtype("float64")


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, 1e-9, 1e-12)


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 3))


def batch(rank, step=0):
    return gs.to_tensor(np.random.default_rng([rank, step]).normal(size=(5, 4)))


def pair(layer, **options):
    """The wrapped layer, and a plain copy."""
    return gs.DataParallel(layer, **options), copy.deepcopy(layer)


def run_both(wrapped, plain, loss_of):
    loss_of(wrapped, RANK).backward()
    for rank in range(SIZE):
        (loss_of(plain, rank) / SIZE).backward()


def assert_same_gradients(wrapped, plain):
    for ours, theirs in zip(wrapped.parameters(), plain.parameters(), strict=True):
        assert (ours.grad is None) == (theirs.grad is None)
        if theirs.grad is not None:
            close(ours.grad, theirs.grad)


def square_loss(model, rank, step=0):
    return model(batch(rank, step)).square().mean()


def check_twenty_steps_give_the_parameters_of_one_process():
    random = np.random.default_rng(0)
    data = io.TensorDataset(
        [gs.to_tensor(random.normal(size=(80, 4))), gs.to_tensor(random.integers(3, size=80))]
    )

    def train(model, **share):
        sampler = io.DistributedBatchSampler(data, shuffle=True, **share)
        clip = nn.ClipGradByGlobalNorm(0.5)
        optimizer = gs.optimizer.AdamW(0.05, parameters=model.parameters(), grad_clip=clip)
        for _ in range(4):
            for inputs, labels in io.DataLoader(data, batch_sampler=sampler):
                F.cross_entropy(model(inputs), labels).backward()
                optimizer.step()
                optimizer.clear_grad()
        return model.state_dict()

    for options in ({}, TINY):
        gs.seed(0)
        start = copy.deepcopy((plain := network()).state_dict())
        expected = train(plain, batch_size=16, num_replicas=1, rank=0)
        gs.seed(RANK)
        actual = train(gs.DataParallel(network(), **options), batch_size=16 // SIZE)
        assert list(actual) == list(expected)
        for key, value in actual.items():
            close(value, expected[key])
            assert float((value - start[key]).abs().max()) > 0.01
            dist.all_gather(everyones := [], value.detach())
            assert all(bool((each == value).all()) for each in everyones)


def check_buffers_and_frozen_parameters_start_as_those_of_the_first_rank():
    layer = nn.BatchNorm1D(2).eval()
    layer.bias.stop_gradient = True
    layer.register_buffer("strided", gs.zeros([2, 3], "int16").T, persistable=False)
    tensors = [*layer.parameters(), *layer.buffers()]
    for each in tensors:
        each.set_value(gs.full_like(each, RANK + 7))
    wrapped = gs.DataParallel(layer)
    assert all(bool((each == 7).all()) for each in tensors) and not wrapped.training
    assert wrapped.set_state_dict(nn.BatchNorm1D(2).state_dict()) == ([], [])
    assert layer.weight.tolist() == [1, 1]


def check_buckets_travel_before_backward_ends():
    wrapped, begun, early = gs.DataParallel(network(), **TINY), [], []
    reduce = Channel.reduce

    def at_the_input(_):
        early.append(len(begun))

    def at_the_output(_):
        dist.barrier()  # By its end, the ranks have compared their parameters.
        dist.barrier()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Channel, "reduce", lambda *all: begun.append(1) or reduce(*all))
        x = batch(RANK)
        x.stop_gradient = False
        (x := x * 1).register_hook(at_the_input)
        (y := wrapped(x)).register_hook(at_the_output)
        y.sum().backward()
    assert (early[0] >= 4, len(begun)) == (True, 6) if SIZE > 1 else not begun


class Branches(nn.Layer):
    def __init__(self):
        super().__init__()
        self.never, self.first, self.second = (nn.Linear(4, 4) for _ in range(3))

    def forward(self, x, path):
        x = x * 2
        for name in path:
            x = getattr(self, name)(x).tanh()
        return {"out": [x]}


def check_ranks_may_use_other_parameters_in_another_order_or_none():
    paths = [("first", "second"), (), ("second", "first", "second"), ("first",)]
    for options in ({}, TINY):
        wrapped, plain = pair(Branches(), **options)
        for shift in range(4):

            def loss_of(model, rank, shift=shift):
                x = batch(rank)
                x.stop_gradient = False
                return model(x, paths[(rank + shift) % 4])["out"][0].sum()

            run_both(wrapped, plain, loss_of)
            assert_same_gradients(wrapped, plain)
            assert wrapped._layers.never.weight.grad is None
            wrapped.clear_gradients(shift == 2)
            plain.clear_gradients(shift == 2)


def check_no_sync_accumulates_and_the_next_backward_averages_the_sum():
    wrapped, plain = pair(network(), **TINY)
    own = copy.deepcopy(plain)
    with wrapped.no_sync():
        for step in range(RANK + 1):
            with wrapped.no_sync():
                loss = square_loss(wrapped, RANK, step + 1)
            loss.backward()
            square_loss(own, RANK, step + 1).backward()
    assert_same_gradients(wrapped, own)
    for rank in range(SIZE):
        for step in range(rank + 1):
            (square_loss(plain, rank, step + 1) / SIZE).backward()
    for _ in range(2):
        run_both(wrapped, plain, square_loss)
        assert_same_gradients(wrapped, plain)


def check_grad_stays_on_its_rank_and_a_gradient_penalty_is_averaged():
    def penalty(model, rank):
        x = batch(rank)
        x.stop_gradient = False
        return gs.grad(model(x).sum(), x, create_graph=True)[0].square().sum()

    wrapped, plain = pair(network(), **TINY)
    if RANK == 0:
        ours, theirs = (gs.grad(square_loss(m, 0), m.parameters()) for m in (wrapped, plain))
        close(ours[0], theirs[0])
    run_both(wrapped, plain, penalty)
    assert_same_gradients(wrapped, plain)


def check_an_averaged_gradient_refuses_a_derivative():
    wrapped = gs.DataParallel(layer := nn.Linear(4, 1))
    square_loss(wrapped, RANK).backward(create_graph=True)
    if SIZE > 1:
        with pytest.raises(RuntimeError, match=r"DataParallel.* has no gradient"):
            gs.grad(layer.weight.grad.sum(), layer.weight)


class Reentrant(PyLayer):
    @staticmethod
    def forward(ctx, layer, x):
        ctx.layer, ctx.x = layer, x.detach()
        return layer(x)

    @staticmethod
    def backward(ctx, gradient):
        ctx.x.stop_gradient = False
        with gs.enable_grad():
            ctx.layer(ctx.x).backward(gradient)
        return ctx.x.grad


def check_inner_passes_recomputation_and_hooks_are_counted():
    class Repeats(nn.Layer):
        def __init__(self):
            super().__init__()
            self.first, self.shared = nn.Linear(4, 4), nn.Linear(4, 4)

        def forward(self, x, count):
            x = recompute(self.first, x)
            for _ in range(count):
                x = Reentrant.apply(self.shared, x).tanh()
            return x

    wrapped, plain = pair(Repeats(), **TINY)
    for model in (wrapped._layers, plain):
        model.first.weight.register_hook(lambda gradient: gradient * 3)
    for _ in range(5):
        run_both(wrapped, plain, lambda model, rank: model(batch(rank), 40 * rank + 1).sum())
        assert_same_gradients(wrapped, plain)


def check_parameters_may_change_between_passes():
    layer = network()
    layer[0].weight.stop_gradient = True
    wrapped, plain = pair(layer, **TINY)
    head = nn.Linear(8, 2)
    for change in (
        lambda model: None,
        lambda model: setattr(model[0].weight, "stop_gradient", False),
        lambda model: setattr(model[2].bias, "stop_gradient", True),
        lambda model: model.add_sublayer("4", copy.deepcopy(head)),
    ):
        change(layer), change(plain)
        run_both(wrapped, plain, square_loss)
        assert_same_gradients(wrapped, plain)


def check_a_new_head_is_averaged_where_no_output_can_be_watched():
    def hidden(layer):
        layer.register_forward_post_hook(lambda _, inputs, output: SimpleNamespace(y=output))
        wrapped = gs.DataParallel(layer)
        return lambda x: wrapped(x).y

    for wrap in (hidden, lambda layer: gs.jit.to_static(gs.DataParallel(layer))):
        layer = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
        layer[0].weight.stop_gradient = layer[0].bias.stop_gradient = True
        model = wrap(layer)
        model(gs.ones([1]))
        layer.add_sublayer("1", nn.Linear(1, 1))
        (model(gs.ones([1])) * RANK).backward()
        assert layer[1].bias.grad.item() == (SIZE - 1) / 2


def check_a_new_parameter_must_have_the_same_values_on_all_ranks():
    wrapped = gs.DataParallel(layer := nn.Linear(4, 1))
    layer.bias = nn.Parameter(gs.full([1], float(RANK)))
    if SIZE > 1:
        with pytest.raises(ValueError, match="rank 1 has 'bias' as a new parameter"):
            square_loss(wrapped, RANK).backward()
    dist.broadcast(layer.bias.detach(), 0)
    wrapped.clear_gradients()
    run_both(wrapped, plain := copy.deepcopy(layer), square_loss)
    assert_same_gradients(wrapped, plain)


def check_ranks_that_are_slow_in_turn_are_waited_for():
    wrapped, plain = pair(network())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dist._transfers, "_SECONDS_BEFORE_CHECKS", 0)
        for slow in range(SIZE):
            time.sleep(0.01 * (slow == RANK))
            run_both(wrapped, plain, square_loss)
            time.sleep(0.01 * (slow != RANK))
            dist.barrier()
    assert_same_gradients(wrapped, plain)


def check_a_wait_has_a_limit_by_default():
    assert SIZE == 1 or dist._world.world("a check").timeout == 1800


def check_narrow_gradients_are_summed_in_float32():
    layer = nn.LayerList([nn.Linear(1, 1, bias_attr=False) for _ in range(3)])
    wrapped = gs.DataParallel(layer)
    layer[0].to(dtype="float16"), layer[1].to(dtype="bfloat16")
    sum((each.weight * 2.0**15).sum().astype("float64") for each in layer).backward()
    assert [each.grad.item() for each in wrapped.parameters()] == [2.0**15] * 3


def check_an_overflow_on_one_rank_makes_every_scaler_skip_the_step():
    wrapped = gs.DataParallel(layer := nn.Linear(4, 2).to(dtype="float32"))
    optimizer, scaler = gs.optimizer.SGD(0.1, wrapped.parameters()), gs.amp.GradScaler(True, 8.0)
    for factor in (1e9 if RANK == SIZE - 1 else 1, 1):
        before = layer.bias.tolist()
        with gs.amp.auto_cast(dtype="float16"):
            scaler.scale(wrapped(batch(RANK).astype("float32") * factor).sum()).backward()
        scaler.minimize(optimizer)
        optimizer.clear_grad()
        assert scaler.state_dict()["scale"] == 4
    np.testing.assert_allclose(layer.bias, np.array(before) - 0.5, atol=1e-6)


def check_two_wrappers_in_one_pass_in_either_order():
    pairs = [pair(nn.Linear(4, 4)) for _ in range(2)]
    wrapped, plain = (nn.LayerList(each) for each in zip(*pairs, strict=True))
    run_both(wrapped, plain, lambda m, rank: m[rank % 2](m[1 - rank % 2](batch(rank))).sum())
    assert_same_gradients(wrapped, plain)


def check_a_copy_of_a_wrapper_averages_and_one_of_its_layer_does_not():
    wrapped, plain = pair(layer := network())
    twin = copy.deepcopy(wrapped)
    run_both(twin, plain, square_loss)
    assert_same_gradients(twin, plain)
    if RANK == 0:
        square_loss(pickle.loads(pickle.dumps(layer)), 0).backward()
    if SIZE > 1:
        (twin := copy.deepcopy(wrapped)).parameters()[0].detach().add_(RANK)
        with pytest.raises(ValueError, match="as a new parameter"):
            square_loss(twin, RANK).backward()


def check_a_layer_is_averaged_after_its_wrapper_is_dropped():
    plain = copy.deepcopy(layer := network())
    gs.DataParallel(nn.LayerList([layer]))
    gc.collect()
    run_both(layer, plain, square_loss)
    assert_same_gradients(layer, plain)
    gs.DataParallel(layer := nn.Linear(1, 1, bias_attr=False))
    layer.weight = nn.Parameter(gs.ones([1, 1]))
    (layer(gs.ones([1])) * RANK).backward()
    assert layer.weight.grad.item() == (SIZE - 1) / 2
    weight = weakref.ref(layer.weight)
    del layer
    gc.collect()
    assert weight() is None


def check_the_wrapper_that_was_made_or_called_last_averages():
    first = gs.DataParallel(layer := nn.Linear(1, 1))
    for wrapped in (gs.DataParallel(layer), first):
        layer.clear_gradients()
        with wrapped.no_sync():
            (wrapped(gs.ones([1])) * RANK).backward()
        assert layer.bias.grad.item() == RANK
        wrapped(gs.ones([1])).backward()
        assert layer.bias.grad.item() == (SIZE + 1) / 2


def check_parameters_that_only_some_ranks_have_changed_raise():
    wrapped = gs.DataParallel(layer := nn.Linear(4, 1))
    optimizer = gs.optimizer.SGD(0.1, layer.parameters())
    for change in (lambda: layer.set_state_dict(nn.Linear(4, 1).state_dict()), optimizer.step):
        if RANK == 0:
            change()
        for _ in range(2 * (SIZE > 1)):
            with pytest.raises(ValueError, match=r"'weight' with the checksum.*all must take each"):
                square_loss(wrapped, RANK).backward()
        for each in layer.parameters():
            dist.broadcast(each.detach(), 0)
        square_loss(wrapped, RANK).backward()
    if RANK == 0:  # As after it has evaluated other weights.
        layer.set_state_dict(copy.deepcopy(layer.state_dict()))
    square_loss(wrapped, RANK).backward()


def check_parameters_that_the_ranks_have_changed_differently_raise():
    # The weights are compared one at a time.
    layers = nn.Sequential(nn.Linear(4, 9000), nn.Linear(9000, 4), nn.Linear(4, 9000))
    wrapped = gs.DataParallel(layers)
    for name, parameter in layers.named_parameters() if SIZE > 1 else ():
        square_loss(wrapped, RANK).backward()
        parameter.detach().reshape([-1])[-1] += RANK
        with pytest.raises(ValueError, match=rf"'{name}' with the checksum.*the same rates"):
            for _ in range(4):
                square_loss(wrapped, RANK).backward()
        dist.broadcast(parameter.detach(), 0)


def assert_same_on_all_ranks(tensors):
    dist.all_gather_object(everyones := [], [each.tolist() for each in tensors])
    assert everyones == everyones[:1] * SIZE


def check_batch_norm_statistics_agree_after_each_backward():
    for thaws in (False, True):
        wrapped, plain = pair(nn.Sequential(nn.BatchNorm1D(4), nn.Linear(4, 1)))
        for each in wrapped.parameters() if thaws else ():
            each.stop_gradient = False
        for step in range(3):
            with wrapped.no_sync():
                square_loss(wrapped, RANK, step + 9).backward()
            square_loss(wrapped, RANK, step).backward()
            square_loss(plain, 0, step + 9), square_loss(plain, 0, step)
            assert_same_on_all_ranks(wrapped.state_dict().values())
        for name in ("0._mean", "0._variance"):
            close(wrapped.state_dict()[name], plain.state_dict()[name])
        if RANK == 0:
            wrapped.eval()(batch(0))


class Stateful(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 1)
        self.register_buffer("count", gs.zeros([], "int64"))
        self.register_buffer("seen", gs.zeros([2, 2], "bool").T, persistable=False)
        self.register_buffer("scale", gs.ones([1]))
        self.register_buffer("last", None)
        self.register_buffer("cache", None, persistable=False)

    def forward(self, x):
        self.count += RANK + 1
        self.scale.add_(RANK + 1)
        if RANK == SIZE - 1:
            self.seen[0, 1] = True
        self.last, self.cache = x, gs.ones([RANK + 1])
        return self.linear(x) * self.scale


def check_every_buffer_gets_the_values_of_the_first_rank_that_changed_it():
    wrapped = gs.DataParallel(layer := Stateful())
    for step in (1, 2):
        loss = wrapped(x := batch(RANK, step)).sum()
        loss.backward(retain_graph=True)
        loss.backward()  # It needs the old `scale`.
        assert (layer.count.item(), layer.scale.item()) == (step, step + 1)
        assert layer.seen.tolist() == [[False, True], [False, False]]
        close(layer.last, batch(0, step)), close(x, batch(RANK, step))
        assert layer.cache.shape == [RANK + 1]
    if SIZE > 1:
        with pytest.raises(ValueError, match=r"'last' is float64 \[1, 4\] on rank 0, but .*\[2, 4"):
            wrapped(gs.ones([RANK + 1, 4])).backward()


def check_a_static_layer_is_averaged_inside_or_outside_the_wrapper():
    for is_inside in (True, False):
        plain = copy.deepcopy(layer := network())
        if is_inside:
            wrapped = gs.DataParallel(gs.jit.to_static(layer))
        else:
            wrapped = gs.jit.to_static(gs.DataParallel(layer))
        for _ in range(3):
            run_both(wrapped, plain, square_loss)
            assert_same_gradients(wrapped, plain)


def check_a_group_averages_among_its_members():
    members = list(range(0, SIZE, 2))
    group = dist.new_group(members)
    if RANK in members:
        wrapped = gs.DataParallel(layer := nn.Linear(1, 1), group=group)
        (wrapped(gs.ones([1])) * RANK).sum().backward()
        assert layer.bias.grad.item() == np.mean(members)


def check_a_failed_backward_raises_on_every_rank_and_the_next_one_works():
    wrapped, plain = pair(layer := network(), **TINY)
    handle = layer[2].weight.register_hook(lambda gradient: gradient * (1 // (SIZE - 1 - RANK)))
    error, text = (ZeroDivisionError, "zero") if RANK == SIZE - 1 else (RuntimeError, "on rank")
    with pytest.raises(error, match=text):
        square_loss(wrapped, RANK).backward()
    dist.barrier()
    handle.remove()
    wrapped.clear_gradients()
    run_both(wrapped, plain, square_loss)
    assert_same_gradients(wrapped, plain)


def check_ranks_that_differ_get_an_error():
    with pytest.raises(TypeError, match="'layers' must be a Layer, got list"):
        gs.DataParallel([])
    with pytest.raises(ValueError, match="'comm_buffer_size' must be above 0"):
        gs.DataParallel(network(), comm_buffer_size=0)
    if SIZE == 1:
        return
    with pytest.raises(ValueError, match=r"rank 1 has 'weight', float64 \[4, 3\]"):
        gs.DataParallel(nn.Linear(4, 2 + RANK))
    layer = nn.Linear(4, 2)
    layer.bias = dist.shard_tensor(layer.bias, dist.ProcessMesh(range(SIZE)), [dist.Shard(0)])
    with pytest.raises(TypeError, match="'bias' is a distributed tensor"):
        gs.DataParallel(layer)
    wrapped, plain = pair(layer := network())
    layer[2].bias.stop_gradient = RANK == 1
    with pytest.raises(ValueError, match=r"rank 0 has '2\.bias' to train"):
        square_loss(wrapped, RANK).backward()
    layer[2].bias.stop_gradient = False
    wrapped.clear_gradients()
    run_both(wrapped, plain, square_loss)
    assert_same_gradients(wrapped, plain)
