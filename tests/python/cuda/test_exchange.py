"""DLPack and pickles of tensors on a GPU."""

import copy
import ctypes
import pickle
import weakref

import numpy as np
import pytest
from foreign_streams import DEVICE, Buffer, Stream

import gradsmith as gs
from gradsmith._modes.multi_tensor import multi_tensor_scope

CUDA = 2  # DLPack's number for the kind of device.


def test_a_capsule_shares_a_gpus_memory(second_gpu):
    x = gs.to_tensor([1.0, 2.0, 3.0], place=second_gpu)
    assert x.__dlpack_device__() == (2, 1)
    for source in (x[::-1], gs.to_dlpack(x[::-1]), x[::-1].__dlpack__(stream=1)):
        shared = gs.from_dlpack(source)
        assert shared.place == second_gpu
        shared[0] += 1
    assert x.tolist() == [1, 2, 6]


def foreign_capsule(address, count, owner=None):
    """NumPy's capsule, pointed at the GPU, stands for one from a library that has GPUs."""
    capsule = (np.zeros(count, "float32") if owner is None else owner).__dlpack__()
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    layout = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    ctypes.c_void_p.from_address(layout).value = address
    (ctypes.c_int32 * 2).from_address(layout + 8)[:] = CUDA, DEVICE
    return capsule


@pytest.fixture
def theirs(emulation):
    """Memory that another library will fill with [1, 2, 3], once its stream gets that far."""
    return Buffer(Stream(emulation), np.array([1, 2, 3], "float32"))


def test_an_imported_capsule_follows_all_streams_and_goes_back_after_our_kernels(emulation, theirs):
    waits = emulation.emulation_waits()
    shared = gs.from_dlpack(foreign_capsule(theirs.data_ptr(), 3))
    shared *= 10
    del shared
    assert emulation.emulation_waits() == waits
    assert theirs.read().tolist() == [10, 20, 30]


@pytest.mark.parametrize("knows_versions", [True, False])
def test_a_producer_is_given_our_stream(emulation, theirs, knows_versions):
    class Producer:
        def __dlpack_device__(self):
            return CUDA, DEVICE

        def __dlpack__(self, stream=None, **options):
            if options and not knows_versions:
                raise TypeError("unexpected keyword")
            theirs.stream.precede(stream)
            return foreign_capsule(theirs.data_ptr(), 3)

    waits = emulation.emulation_waits()
    doubled = gs.from_dlpack(Producer()) * 2
    assert emulation.emulation_waits() == waits
    assert doubled.tolist() == [2, 4, 6]


def test_a_copy_that_the_producer_queues_after_its_wait_is_awaited_too(theirs):
    capsule = foreign_capsule(theirs.data_ptr(), 3)
    assert gs.from_dlpack(Ordered(capsule), copy=True).tolist() == [1, 2, 3]


def test_another_librarys_memory_goes_back_at_once_within_an_optimizers_step(theirs):
    owner = np.zeros(3, "float32")
    alive = weakref.ref(owner)
    shared = gs.from_dlpack(foreign_capsule(theirs.data_ptr(), 3, owner))
    with multi_tensor_scope():
        doubled = shared * 2
        del shared, owner
        gs.device.synchronize()
    assert alive() is None and doubled.tolist() == [2, 4, 6]


@pytest.mark.parametrize("how", ["named", "default", "none", "capsule", "declined"])
def test_an_export_orders_the_consumers_stream_and_not_the_host(emulation, theirs, how):
    theirs.read()
    if how == "default":
        theirs.stream.handle = ctypes.c_void_p(1)
        theirs.read()
    x = theirs.tensor.multiply_(10)
    waits = emulation.emulation_waits()
    streams = {"none": None, "declined": -1}
    stream = streams.get(how, theirs.stream.handle.value)
    capsule = gs.to_dlpack(x) if how == "capsule" else x.__dlpack__(stream=stream)
    assert emulation.emulation_waits() == waits
    assert theirs.read().tolist() == ([1, 2, 3] if how == "declined" else [10, 20, 30])
    del capsule


def test_memory_that_comes_back_is_not_written_before_the_consumers_work(emulation, theirs):
    capsule = theirs.tensor.__dlpack__(stream=-1)
    waits = emulation.emulation_waits()
    gs.from_dlpack(Ordered(capsule))  # It calls the deleter, as a consumer does when it is done.
    theirs.tensor.multiply_(10)
    assert emulation.emulation_waits() == waits
    assert theirs.tensor.tolist() == [10, 20, 30]


class Ordered:
    """A producer that takes our stream and orders nothing."""

    def __init__(self, capsule):
        self.__dlpack__ = lambda **options: capsule
        self.__dlpack_device__ = lambda: (CUDA, DEVICE)


def test_a_number_that_is_no_stream_is_refused(gpu):
    for stream in (-2, 2**64):
        with pytest.raises(ValueError, match="the number of no stream"):
            gs.ones([2]).to(gpu).__dlpack__(stream=stream)


def test_another_place_takes_a_copy(gpu):
    x = gs.to_tensor([1.0, 2.0], place=gpu)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    assert gs.from_dlpack(x, device="cpu").place == gs.CPUPlace()
    moved = gs.from_dlpack(np.arange(2), device=gpu)
    assert (moved.place, moved.tolist()) == (gpu, [0, 1])
    assert gs.from_dlpack(gs.ones([1]).__dlpack__(dl_device=(2, 0))).place == gpu


def test_copy_false_refuses_another_place(gpu):
    x = gs.to_tensor([1.0], place=gpu)
    with pytest.raises(BufferError, match="copy=False"):
        x.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="only by a copy"):
        np.asarray(x, copy=False)
    with pytest.raises(ValueError, match="copy=False"):
        gs.from_dlpack(np.ones(1), device=gpu, copy=False)
    capsule = gs.to_dlpack(x)
    with pytest.raises(ValueError, match="copy=False"):
        gs.from_dlpack(capsule, device="cpu", copy=False)
    assert gs.from_dlpack(capsule).tolist() == [1]


def test_pickles_and_copies_keep_the_gpu(second_gpu):
    x = gs.to_tensor([1.0, 2.0], place=second_gpu)
    for made in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert (made.place, made.tolist()) == (second_gpu, [1, 2])
