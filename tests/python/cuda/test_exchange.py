"""DLPack and pickles of tensors on a GPU."""

import copy
import ctypes
import pickle

import numpy as np
import pytest

import gradsmith as gs


def test_a_capsule_shares_a_gpus_memory(second_gpu):
    x = gs.to_tensor([1.0, 2.0, 3.0], place=second_gpu)
    assert x.__dlpack_device__() == (2, 1)
    for source in (x[::-1], gs.to_dlpack(x[::-1]), x[::-1].__dlpack__(stream=1)):
        shared = gs.from_dlpack(source)
        assert shared.place == second_gpu
        shared[0] += 1
    assert x.tolist() == [1, 2, 6]


def test_memory_that_another_library_owns_is_used_and_given_back_after_the_kernels(gpu, emulation):
    owner = gs.to_tensor([1.0, 2.0, 3.0], place=gpu)
    # NumPy's capsule, pointed at the GPU, stands for one from a library that has GPUs.
    capsule = np.zeros(2, "float32").__dlpack__()
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    layout = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    ctypes.c_void_p.from_address(layout).value = owner[1:].data_ptr()
    ctypes.c_int32.from_address(layout + 8).value = 2
    held = gs.device.cuda.memory_allocated(0)
    shared = gs.from_dlpack(capsule)
    assert shared.place == gpu
    shared *= 10
    waits = emulation.emulation_waits()
    del shared
    assert emulation.emulation_waits() == waits + 1
    assert owner.tolist() == [1, 20, 30] and gs.device.cuda.memory_allocated(0) == held


@pytest.mark.parametrize(("stream", "expected"), [(None, 1), (1, 1), (0x7F00, 1), (-1, 0)])
def test_an_export_waits_unless_the_consumer_declines(gpu, emulation, stream, expected):
    x = gs.ones([2]).to(gpu) * 2
    waits = emulation.emulation_waits()
    x.__dlpack__(stream=stream)
    assert emulation.emulation_waits() == waits + expected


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
