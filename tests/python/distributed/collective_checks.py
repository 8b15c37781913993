"""What every rank of a world of any size checks of the collectives. NumPy gives the answers."""

import os

import ml_dtypes
import numpy as np
from devices import DEVICE
from pytest import MonkeyPatch, raises, warns

import gradsmith as gs
import gradsmith.distributed as dist
from gradsmith.distributed import ReduceOp, _channel
from gradsmith.distributed._collectives import gather_rows
from gradsmith.distributed._groups import group_of

RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, LAST = range(SIZE), SIZE - 1
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
NARROW = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
FLOATS = [np.float32, np.float64, *NARROW]
DTYPES = [np.bool_, np.int8, np.uint8, np.int16, np.int32, np.int64, *FLOATS]
FUNCTIONS = {"SUM": np.sum, "MAX": np.max, "MIN": np.min, "PROD": np.prod, "AVG": np.mean}


def values(rank, shape=(2, 3), dtype=np.float32, part=0):
    """Integers span their range. Sums and products of the floats are exact in float32."""
    random = np.random.default_rng([rank, part])
    if dtype in FLOATS or dtype is np.bool_:
        return np.asarray(random.integers(-3, 4, shape) / 2).astype(dtype)
    return np.asarray(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))


def combined(op, arrays):
    dtype, stacked = arrays[0].dtype, np.stack(arrays)
    if dtype.type in NARROW:
        stacked = stacked.astype(np.float32)
    return np.asarray(FUNCTIONS[op.name](stacked, axis=0)).astype(dtype)


def tensor(array, strided=False):
    if not strided:
        return gs.to_tensor(array)
    return gs.to_tensor(np.stack([array, array], -1))[..., 1]


def same(actual, expected):
    assert (actual.shape, actual.numpy().dtype) == (list(expected.shape), expected.dtype)
    assert actual.place == gs.ones([]).place, DEVICE
    np.testing.assert_array_equal(actual.numpy().astype(object), expected.astype(object))


def cases():
    for dtype in DTYPES:
        yield (2, 3), dtype, False
        yield (5,), dtype, True
    for shape in [(), (0,), (2, 0, 3), (70_000,)]:
        yield shape, np.float32, False


def every_call(shape, dtype, strided, ops):
    own, everyone = values(RANK, shape, dtype), [values(rank, shape, dtype) for rank in RANKS]
    parts = [tensor(values(RANK, shape, dtype, part), strided) for part in RANKS]
    for op in ops:
        dist.all_reduce(x := tensor(own, strided), op)
        same(x, combined(op, everyone))
        dist.reduce(x := tensor(own, strided), LAST, op)
        same(x, combined(op, everyone) if RANK == LAST else own)
        dist.reduce_scatter(x := tensor(own, strided), parts, op)
        same(x, combined(op, [values(rank, shape, dtype, RANK) for rank in RANKS]))
    dist.broadcast(x := tensor(own, strided), LAST)
    same(x, everyone[LAST])
    dist.scatter(x := tensor(own, strided), parts if RANK == LAST else None, LAST)
    same(x, values(LAST, shape, dtype, RANK))
    sending = dist.isend(tensor(own, strided), NEXT)
    dist.recv(x, PREVIOUS)
    sending.wait()
    same(x, everyone[PREVIOUS])
    dist.all_gather(new := [], tensor(own, strided))
    dist.all_gather(parts, tensor(own, strided))
    dist.gather(tensor(own, strided), on_last := [], LAST)
    assert len(on_last) == (SIZE if RANK == LAST else 0)
    for gathered in (new, parts, on_last or new):
        for actual, expected in zip(gathered, everyone, strict=True):
            same(actual, expected)


def check_every_call_in_every_dtype_and_layout():
    for shape, dtype, strided in cases():
        ops = [op for op in ReduceOp if op != ReduceOp.AVG or dtype in FLOATS]
        every_call(shape, dtype, strided, ops)


def check_tensors_beyond_the_largest_count_go_in_pieces():
    before, _channel.LARGEST_COUNT = _channel.LARGEST_COUNT, 64
    for shape in [(16,), (32,), (7, 9)]:
        every_call(shape, np.float32, False, [ReduceOp.SUM, ReduceOp.MAX])
    check_rows_of_uneven_counts_are_joined()
    _channel.LARGEST_COUNT = before


def check_rows_of_uneven_counts_are_joined():
    group = group_of(tuple(reversed(RANKS)))
    assert group is group_of(tuple(reversed(RANKS)))
    assert (group.rank, group.nranks) == (LAST - RANK, SIZE)
    for counts in ([9, 0, 1, 4][:SIZE], [0] * SIZE):
        for dtype in (np.float64, ml_dtypes.float8_e5m2):
            rows = [values(place, (count, 3), dtype) for place, count in enumerate(counts)]
            same(gather_rows(tensor(rows[group.rank], True), counts, group), np.concatenate(rows))


def check_narrow_floats_are_rounded_once():
    # In bfloat16, 256 + 1 is 256. In float16, the sum on the way to the mean would overflow.
    dist.all_reduce(x := gs.full([1], 256 if RANK == 0 else 1, "bfloat16"))
    assert x.item() == {1: 256, 2: 256, 4: 260}[SIZE]
    dist.all_reduce(x := gs.full([1], 60000, "float16"), ReduceOp.AVG)
    assert x.item() == 60000


def check_integers_wrap_alike_at_every_size():
    dist.all_reduce(x := gs.full([4096], 100, "int8"))
    assert set(x.tolist()) == {{1: 100, 2: -56, 4: -112}[SIZE]}
    for dtype in DTYPES[:6]:
        # MPI has other code for a vector's worth of elements, and for a long message.
        for size in (67, 40_000):
            everyone = [values(rank, (size,), dtype) for rank in RANKS]
            for op in (ReduceOp.SUM, ReduceOp.PROD, ReduceOp.MAX, ReduceOp.MIN):
                expected = combined(op, everyone).tobytes()
                dist.all_reduce(x := tensor(everyone[RANK]), op)
                dist.reduce(y := tensor(everyone[RANK]), LAST, op)
                dist.reduce_scatter(z := gs.zeros_like(x), [tensor(everyone[RANK])] * SIZE, op)
                for result in (x, z, y if RANK == LAST else x):
                    assert result.numpy().tobytes() == expected, (dtype, size, op)


def check_mpi_never_sums_the_integers_that_open_mpi_saturates():
    reduce, sizes = _channel.Channel.reduce, set()
    with MonkeyPatch.context() as patch:
        patch.setattr(
            _channel.Channel, "reduce", lambda *all: sizes.add(all[1].itemsize) or reduce(*all)
        )
        for dtype in ("int8", "uint8", "int16"):
            dist.all_reduce(gs.ones([4], dtype))
    assert sizes == {4}


def check_a_nan_on_any_rank_is_the_extremum():
    for op, rest in ((ReduceOp.MAX, LAST), (ReduceOp.MIN, 0)):
        for dtype in ("float32", "float64", "bfloat16"):
            x = gs.full([SIZE + 1], RANK, dtype)
            x[RANK] = gs.nan
            dist.all_reduce(x, op)
            np.testing.assert_array_equal(x.tolist(), [np.nan] * SIZE + [rest])


def check_mpi_gets_the_memory_of_a_contiguous_tensor():
    x, seen, original = gs.ones([9], "float32").cpu()[1:], [], _channel.Channel._buffer

    def spy(channel, memory):
        seen.extend([memory.data_ptr()] if gs.is_tensor(memory) else [])
        return original(channel, memory)

    _channel.Channel._buffer = spy
    dist.all_reduce(x)
    dist.broadcast(x, 0)
    if min(2, LAST * 2) > RANK:
        dist.recv(x, 0) if RANK else dist.send(x, 1)
    _channel.Channel._buffer = original
    assert set(seen) == ({x.data_ptr()} if SIZE > 1 else set())


def check_sources_may_overlap_the_target():
    whole = tensor(values(RANK, (SIZE * 2, 3)))
    total = sum(values(rank, (SIZE * 2, 3)) for rank in RANKS)
    dist.reduce_scatter(whole[:2], whole)
    same(whole[:2], total[2 * RANK : 2 * RANK + 2])
    rows = gs.full([SIZE, 2], RANK)
    dist.all_gather(list(rows), rows[0])
    assert rows.tolist() == [[rank, rank] for rank in RANKS]
    if SIZE > 1:
        with raises(ValueError, match=r"'tensor_list\[1\]' overlaps"):
            dist.all_gather([gs.ones([2])] * SIZE, gs.ones([2]))


def check_tasks_end_in_any_order():
    tensors = [tensor(values(RANK, part=part), strided=part == 1) for part in range(3)]
    tasks = [dist.all_reduce(each, sync_op=False) for each in tensors]
    for task in tasks[:: 1 if RANK % 2 else -1]:
        assert task.wait() and task.is_completed()
    for part, each in enumerate(tensors):
        same(each, sum(values(rank, part=part) for rank in RANKS))
    inbox = [gs.zeros([50_000]), gs.zeros([50_000])]
    tasks = [dist.irecv(each, PREVIOUS) for each in inbox]
    for number in range(2):
        dist.isend(gs.full([50_000], 10.0 * RANK + number), NEXT)  # Nobody keeps these.
    for number, task in enumerate(tasks):
        while not task.is_completed():
            os.sched_yield()
        assert set(inbox[number].tolist()) == {10 * PREVIOUS + number}


def check_a_write_makes_a_saved_tensor_stale():
    for write in (
        lambda x: dist.all_reduce(x),
        lambda x: dist.all_reduce(x[::2]),
        lambda x: dist.scatter(x, [gs.ones([4])] * SIZE),
        lambda x: dist.all_gather([x] + [gs.ones([4]) for _ in range(LAST)], gs.ones([4])),
        lambda x: (dist.isend(gs.ones([4]), NEXT), dist.recv(x, PREVIOUS)),
    ):
        x, weight = gs.ones([4]), gs.ones([4]).requires_grad_()
        product = x * weight
        write(x)
        with raises(RuntimeError, match=r"(all_reduce|scatter|all_gather|recv) at .*collective_ch"):
            product.backward()


def check_no_gradient_passes_unnoticed():
    weight = gs.ones([2]).requires_grad_()
    dist.all_reduce(whole := weight * 2)
    dist.all_reduce((partly := weight * 2)[:1])
    dist.all_gather(gathered := [], weight)
    assert whole.tolist() == [2 * SIZE] * 2 and partly.tolist() == [2 * SIZE, 2]
    for result in (whole, partly, *gathered):
        with raises(RuntimeError, match=r"(all_reduce|all_gather) at .* has no gradient"):
            (result + weight).backward()
    assert weight.grad is None
    dist.all_gather(gathered := [], weight.detach())
    (gathered[0] * weight).backward()
    assert weight.grad.tolist() == [1, 1]


def check_forbidden_targets_are_refused_unchanged():
    weight = gs.ones([2]).requires_grad_()
    frozen = np.ones(2, np.float32)
    frozen.flags.writeable = False
    for target, kind, reason in [
        (weight, RuntimeError, "leaf that needs a gradient"),
        (weight[:1], RuntimeError, "view of a leaf"),
        (gs.ones([1]).expand([2]), ValueError, "overlaps itself"),
        (gs.from_numpy(frozen), ValueError, "read-only"),
    ]:
        with raises(kind, match=f"all_reduce: .*{reason}"):
            dist.all_reduce(target)
        assert target.inplace_version == 0 and set(target.tolist()) == {1}
    with gs.no_grad():
        task = dist.all_reduce(weight, sync_op=False)
    task.wait()
    assert weight.tolist() == [SIZE, SIZE] and weight.is_leaf and not weight.stop_gradient


def check_bad_arguments_raise():
    x = gs.ones([2])
    for call, kind, text in [
        (lambda: dist.all_reduce([1.0]), TypeError, "'tensor' must be a tensor, got list"),
        (lambda: dist.all_reduce(x, "sum"), TypeError, "'op' must be a ReduceOp"),
        (lambda: dist.all_reduce(x, 9), ValueError, "'op' must be a ReduceOp"),
        (lambda: dist.all_reduce(x.int(), ReduceOp.AVG), TypeError, "AVG needs a float"),
        (lambda: dist.all_reduce(x, group=[0]), TypeError, "'group' must be a Group"),
        (lambda: dist.broadcast(x, SIZE), ValueError, "'src' must be one of"),
        (lambda: dist.send(x, -1), ValueError, "'dst' must be at least 0"),
        (lambda: dist.recv(x, RANK), RuntimeError, "has sent itself nothing"),
        (lambda: dist.all_gather((), x), TypeError, "'tensor_list' must be a list"),
        (lambda: dist.reduce_scatter(x, [x] * 5), ValueError, f"must have {SIZE} tensors"),
        (lambda: dist.reduce_scatter(x, [x.int()] * SIZE), TypeError, r"got int32 \[2\]"),
        (lambda: dist.reduce_scatter(x, gs.ones([9])), ValueError, r"got shape \[9\]"),
        (lambda: dist.new_group([0, 0]), ValueError, "different ranks"),
        (lambda: dist.new_group([SIZE]), ValueError, "different ranks below"),
        (lambda: dist.get_group(99), ValueError, "no group"),
    ]:
        with raises(kind, match=text):
            call()
    assert x.inplace_version == 0


def check_ranks_that_disagree_all_raise_and_go_on():
    odd, x = RANK == LAST, gs.ones([2])
    for call, text in [
        (lambda: dist.all_reduce(gs.ones([2 + odd])), r"rank 0 has .*\[2\].*has .*\[3\]"),
        (lambda: dist.broadcast(x.int() if odd else x, 0), "float32.*int32"),
        (lambda: dist.broadcast(x, int(odd)), "src=0.*src=1"),
        (lambda: dist.all_reduce(x, ReduceOp(odd)), "SUM.*MAX"),
        (lambda: dist.barrier() if odd else dist.all_reduce(x), "all_reduce.*barrier"),
    ][: 5 * (SIZE > 1)]:
        with raises(ValueError, match=text):
            call()
    with raises(TypeError if odd else RuntimeError, match="must be a tensor, got NoneType"):
        dist.all_reduce(None if odd else x)
    assert x.inplace_version == 0
    dist.all_reduce(x)
    assert x.tolist() == [SIZE, SIZE]


def check_a_message_that_does_not_fit_is_dropped():
    x = gs.zeros([4])
    for shape in ([3], [2, 2], [5], [100_000]):
        for receive in (dist.recv, lambda *arguments: dist.irecv(*arguments).wait()):
            sending = dist.isend(gs.ones(shape), NEXT)
            with raises(ValueError, match=rf"is float32 \[4\], but rank {PREVIOUS} sent float32"):
                receive(x, PREVIOUS)
            sending.wait()
    assert x.tolist() == [0] * 4 and x.inplace_version == 0


def check_a_message_is_never_received_into_less_memory_than_it_needs():
    """Open MPI would write past the end, where MPICH reports an error."""
    receive, offered = _channel.Channel.receive, []

    def spy(channel, memory, rank, tag):
        offered.extend([_channel.size_of(memory)] * (tag == _channel.DATA))
        return receive(channel, memory, rank, tag)

    inbox = [gs.zeros([64]) for _ in range(3)]
    with MonkeyPatch.context() as patch:
        patch.setattr(_channel.Channel, "receive", spy)
        first, second = (dist.irecv(each, PREVIOUS) for each in inbox[:2])
        neighbours = [gs.zeros([64]) for _ in range(100)]
        sent = [dist.isend(gs.full([n], float(k)), NEXT) for k, n in enumerate([9999, 64, 64], 1)]
        if SIZE > 1:
            dist.recv(inbox[2], PREVIOUS)
        with raises(ValueError, match=r"is float32 \[64\], but rank . sent float32 \[9999\]"):
            first.wait()
        second.wait()
        if SIZE == 1:
            dist.recv(inbox[2], PREVIOUS)
    assert all(each.wait() for each in sent)
    assert [set(each.tolist()) for each in inbox] == [{0}, {2}, {3}]
    assert not gs.stack(neighbours).any()
    assert offered == [4 * 9999, 4 * 64, 4 * 64][: 3 * (SIZE > 1)]


def check_a_receive_goes_on_while_its_rank_waits_in_another_call():
    for is_ring in (True, False):
        task = (
            dist.irecv(x := gs.zeros([200_000]), PREVIOUS) if is_ring or RANK == 1 % SIZE else None
        )
        if is_ring or RANK == 0:
            dist.send(gs.full([200_000], RANK + 1.0), NEXT)
        dist.barrier()
        if task is not None:
            assert task.wait() and x.min().item() == PREVIOUS + 1


def check_a_call_that_does_not_wait_sends_the_values_of_its_time():
    def sending(x, y):
        return [dist.isend(x, NEXT), dist.irecv(y, PREVIOUS)]

    for call, expected in [
        (sending, 1),
        (lambda x, y: [dist.broadcast(y if RANK else x, 0, sync_op=False)], RANK > 0),
        (lambda x, y: [dist.scatter(y, [x] * SIZE, sync_op=False)], 1),
        (lambda x, y: [dist.reduce_scatter(y, [x] * SIZE, sync_op=False)], SIZE),
    ]:
        tasks = call(x := gs.ones([200_000]), y := gs.zeros([200_000]))
        x.fill_(7)
        dist.barrier()
        assert all(each.wait() for each in tasks) and y.min() == y.max() == float(expected)


def check_objects_travel():
    dist.all_gather_object(gathered := ["old"], {"rank": [RANK] * RANK})
    assert gathered == [{"rank": [rank] * rank} for rank in RANKS]
    dist.broadcast_object_list(objects := [RANK] * (RANK + 1), LAST)
    assert objects == [LAST] * SIZE
    with raises(TypeError if RANK == 0 else RuntimeError, match="pickle"):
        dist.all_gather_object([], (each for each in ()) if RANK == 0 else None)


def check_groups_work_apart():
    members = [rank for rank in RANKS if rank % 2 == LAST % 2]
    group = dist.new_group(members[::-1])
    assert dist.get_group(group.id) is group and group.ranks == members
    assert dist.get_world_size(group) == len(members)
    x = gs.full([1], RANK)
    if RANK in members:
        assert dist.get_rank(group) == members.index(RANK) == group.get_group_rank(RANK)
        dist.broadcast(y := x.clone(), LAST, group)
        dist.all_reduce(x, group=group)
        assert (x.item(), y.item()) == (sum(members), LAST)
    else:
        with warns(RuntimeWarning, match="this rank is not in"):
            dist.all_reduce(x, group=group)
        for call in (dist.send, dist.isend, dist.recv, dist.irecv):
            with raises(ValueError, match="this rank is not in"):
                call(x, LAST, group)
        with raises(ValueError, match="DataParallel: this rank is not in"):
            gs.DataParallel(gs.nn.Linear(1, 1), group=group)
        with raises(ValueError, match="load_state_dict: this rank is not in"):
            dist.load_state_dict({"x": x}, "checkpoint", group)
        assert (x.item(), group.rank, group.is_member()) == (RANK, -1, False)
    dist.destroy_process_group(group)
    with raises(RuntimeError, match="has been destroyed"):
        dist.barrier(group)
    assert dist.is_initialized()
    dist.destroy_process_group()
    assert not dist.is_initialized()
    assert dist.init_parallel_env().nranks == SIZE == dist.ParallelEnv().world_size
    assert dist.ParallelEnv().rank == RANK


def check_a_collective_is_never_left_out_of_a_replay():
    def total(x):
        dist.all_reduce(y := x * 2)
        return y

    marked = gs.jit.to_static(total)
    results = [marked(gs.full([1], value)).item() for value in (1.0, 2.0, 3.0)]
    with raises(RuntimeError, match="a collective"):
        str(marked.main_program)
    assert results == [2 * SIZE, 4 * SIZE, 6 * SIZE]


class Asking(gs.io.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        if SIZE > 1:
            with raises(RuntimeError, match="is a fork of a rank"):
                dist.barrier()
        return np.array([index, dist.get_rank()])


def check_forked_workers_leave_mpi_alone():
    for index, batch in enumerate(gs.io.DataLoader(Asking(), batch_size=None, num_workers=1)):
        dist.all_reduce(batch)
        assert batch.tolist() == [index * SIZE, sum(RANKS)]
