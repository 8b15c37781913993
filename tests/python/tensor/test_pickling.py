"""`pickle`, `copy.copy` and `copy.deepcopy` of tensors."""

import copy
import pickle
import struct

import numpy as np
import pytest

import gradsmith as gs

DTYPES = [each for each in vars(gs).values() if isinstance(each, gs.dtype)]


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


every_way = pytest.mark.parametrize("duplicate", [through_pickle, copy.deepcopy, copy.copy])
deep_ways = pytest.mark.parametrize("duplicate", [through_pickle, copy.deepcopy])


class Tagged(gs.Tensor):
    __slots__ = ("tag",)

    def __new__(cls, data, tag):
        made = super().__new__(cls, data)
        made.tag = tag
        return made


class Cached(gs.Tensor):
    def __getstate__(self):
        return [self.kept]

    def __setstate__(self, state):
        self.kept, self.cache = state[0], None


@every_way
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_copy_has_the_same_bits(duplicate, dtype, rng):
    element = gs.zeros([1], dtype).numpy().dtype
    raw = rng.integers(0, 2 if dtype == "bool" else 256, 256 * element.itemsize, "uint8")
    x = gs.to_tensor(raw.view(element).reshape(8, 32))
    made = duplicate(x)
    assert (type(made), made.dtype, made.shape, made.place) == (gs.Tensor, dtype, [8, 32], x.place)
    assert made.numpy().tobytes() == raw.tobytes()


@every_way
@pytest.mark.parametrize(
    "index", [np.s_[::-1, 1::2], np.s_[1, 2], np.s_[:0], np.s_[:, None, 3], np.s_[...]], ids=str
)
def test_any_layout_gives_dense_memory_of_its_own(duplicate, index):
    array = np.arange(12.0).reshape(3, 4)
    x = gs.to_tensor(array.T).T
    made = duplicate(x[index])
    assert made.is_contiguous()
    np.testing.assert_array_equal(made.numpy(), array[index], strict=True)
    made += 1
    np.testing.assert_array_equal(x.numpy(), array)


@every_way
def test_the_copy_of_an_expanded_or_read_only_tensor_can_be_written(duplicate):
    assert duplicate(gs.ones([1]).expand([3])).add_(1).tolist() == [2, 2, 2]
    frozen = gs.from_numpy(np.frombuffer(bytes([1, 2]), "uint8"))
    assert duplicate(frozen).add_(1).tolist() == [2, 3]


def test_the_pickle_of_a_view_holds_only_its_own_elements():
    assert len(pickle.dumps(gs.zeros([10000])[:2])) < 300


@every_way
def test_a_leaf_gives_a_new_leaf_without_grad_or_hooks(duplicate, leaf):
    x = leaf([1.0, 2.0])
    x.register_hook(lambda gradient: gradient * 10)
    x.sum().backward()
    made = duplicate(x)
    assert made.is_leaf and not made.stop_gradient and made.grad is None
    (made * made).backward()
    assert (made.grad.tolist(), x.grad.tolist()) == ([2, 4], [10, 10])


@every_way
def test_the_result_of_an_op_is_refused_unless_its_history_is_given_up(duplicate, leaf):
    y = leaf([1.0, 2.0]) * 3
    with pytest.raises(RuntimeError, match=r"float64 \[2\].*history.*detach\(\)"):
        duplicate(y)
    with gs.no_grad():
        unrecorded = duplicate(y)
    for made in (unrecorded, duplicate(y.detach())):
        assert made.stop_gradient and made.tolist() == [3, 6]


@every_way
@pytest.mark.parametrize("trainable", [True, False])
def test_a_parameter_keeps_its_class_and_attributes(duplicate, trainable):
    parameter = gs.nn.Parameter([1.0, 2.0])
    parameter.trainable, parameter.notes = trainable, ["a"]
    made = duplicate(parameter)
    assert (type(made), made.trainable, made.notes) == (gs.nn.Parameter, trainable, ["a"])
    assert (made.notes is parameter.notes) == (duplicate is copy.copy)
    assert vars(made) is not vars(parameter)


@every_way
def test_slots_and_a_subclasss_own_state_are_kept(duplicate):
    made = duplicate(Tagged([1], "left"))
    assert (type(made), made.tag, made.tolist()) == (Tagged, "left", [1])
    cached = Cached([1])
    cached.kept, cached.cache = 5, lambda: None
    assert vars(duplicate(cached)) == {"kept": 5, "cache": None}


@deep_ways
def test_an_attribute_may_lead_back_to_its_tensor(duplicate):
    x = gs.ones([1])
    x.family = [x]
    made = duplicate(x)
    assert made.family[0] is made and made is not x


@deep_ways
def test_tied_weights_stay_tied(duplicate):
    net = gs.nn.Sequential(gs.nn.Linear(2, 2), gs.nn.Linear(2, 2))
    net[1].weight = net[0].weight
    made = duplicate(net)
    assert made[0].weight is made[1].weight and made[0].weight is not net[0].weight
    assert len(made.parameters()) == 3
    x = gs.ones([1, 2])
    assert made(x).tolist() == net(x).tolist()


@every_way
def test_a_copy_keeps_its_place_whatever_the_default(duplicate):
    assert duplicate(gs.to_tensor([1], place="cpu")).place == gs.CPUPlace()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol_works(protocol):
    assert pickle.loads(pickle.dumps(gs.to_tensor([1.5, -2]), protocol)).tolist() == [1.5, -2]


def stored(data, place=b"cpu"):
    """A pickle of version 1, spelled out: an int16 tensor of shape [1, 2]."""
    return (
        b"cgradsmith._pickling\n_rebuild_tensor_v1\n(cgradsmith\nTensor\nVint16\n(I1\nI2\nt"
        + (b"C" + bytes([len(data)]) + data)
        + (b"V" + place + b"\nI01\ntR.")
    )


def test_version_1_of_the_format_still_loads():
    x = pickle.loads(stored(struct.pack("<2h", 258, -2)))
    assert (x.dtype, x.tolist(), x.stop_gradient) == ("int16", [[258, -2]], True)


def test_a_pickle_that_does_not_add_up_is_refused():
    with pytest.raises(ValueError, match=r"3 bytes do not make int16 \[1, 2\]"):
        pickle.loads(stored(bytes(3)))
    with pytest.raises((RuntimeError, ValueError), match="unpickling a tensor"):
        pickle.loads(stored(bytes(4), b"gpu:99"))
