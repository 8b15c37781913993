"""Sharing memory through DLPack, with NumPy and with capsules that the tests make or read."""

import ctypes
import gc
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import gradsmith as gs

pytestmark = pytest.mark.cpu_only("NumPy shares only the host's memory")

NUMPY_DTYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]
# With DLPack's type code and the bits of 1.5.
NARROW = [("bfloat16", 4, 16, 0x3FC0), ("float8_e4m3fn", 10, 8, 0x3C), ("float8_e5m2", 12, 8, 0x3E)]
LAYOUTS = [np.s_[...], np.s_[::-1, ::-2], np.s_[1:, None, 2], np.s_[1, 2, ...], np.s_[:0]]


class ManagedTensor(ctypes.Structure):
    """What a versioned capsule points to."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_index", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def managed_tensor_in(capsule):
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_of = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    return ManagedTensor.from_address(pointer_of(capsule, b"dltensor_versioned"))


def versioned(source, **options):
    return source.__dlpack__(max_version=(1, 0), **options)


class Foreign:
    """Hides that its source is an array or a tensor."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)


class Legacy(Foreign):
    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


every_source = pytest.mark.parametrize(
    "offer", [np.asarray, Foreign, Legacy, versioned, np.ndarray.__dlpack__]
)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_every_dtype_of_numpy_is_imported_and_exported(dtype):
    array = np.array([1, 0, 3], dtype)
    np.testing.assert_array_equal(np.from_dlpack(gs.to_tensor(array)), array, strict=True)
    np.testing.assert_array_equal(gs.from_dlpack(Foreign(array)).numpy(), array, strict=True)


@pytest.mark.parametrize(("dtype", "code", "bits", "pattern"), NARROW)
def test_the_narrow_floats_have_their_type_codes(dtype, code, bits, pattern):
    capsule = versioned(gs.to_tensor([1.5], dtype))
    managed = managed_tensor_in(capsule)
    assert (managed.code, managed.bits, managed.lanes) == (code, bits, 1)
    capsule = versioned(np.array([pattern], f"uint{bits}"))
    managed_tensor_in(capsule).code = code
    x = gs.from_dlpack(capsule)
    assert (x.dtype, x.tolist()) == (dtype, [1.5])
    assert gs.from_dlpack(x.numpy()).dtype == dtype


@pytest.mark.parametrize("wrap", [lambda x: x, Legacy], ids=["versioned", "legacy"])
@pytest.mark.parametrize("index", LAYOUTS, ids=str)
def test_numpy_sees_a_tensors_memory(wrap, index):
    values = np.arange(12.0).reshape(3, 4)
    x = gs.to_tensor(values)
    array = np.from_dlpack(wrap(x[index]))
    x *= 2
    np.testing.assert_array_equal(array, 2 * values[index], strict=True)


@every_source
@pytest.mark.parametrize("index", LAYOUTS, ids=str)
def test_a_tensor_reads_and_writes_an_arrays_memory(offer, index):
    array, expected = np.arange(12.0).reshape(3, 4), np.arange(12.0).reshape(3, 4)
    x = gs.from_dlpack(offer(array[index]))
    array += 1
    np.testing.assert_array_equal(x.numpy(), expected[index] + 1, strict=True)
    x *= 10
    expected += 1
    expected[index] *= 10
    np.testing.assert_array_equal(array, expected)


@every_source
def test_an_array_lives_as_long_as_any_view_of_its_tensor(offer):
    array = np.arange(4.0)
    alive = weakref.ref(array)
    view = gs.from_dlpack(offer(array))[1:]
    del array
    assert alive() is not None and view.tolist() == [1, 2, 3]
    del view
    assert alive() is None


def watched_tensor():
    array = np.arange(4.0)
    return gs.from_numpy(array), weakref.ref(array)


@pytest.mark.parametrize("take", [np.from_dlpack, gs.from_dlpack, gs.to_dlpack, versioned])
def test_a_tensors_memory_lives_as_long_as_its_taker_or_an_unused_capsule(take):
    x, alive = watched_tensor()
    taken = take(x)
    del x
    assert alive() is not None
    del taken
    assert alive() is None


def test_a_consumer_may_give_the_memory_back_on_another_thread_without_the_lock():
    x, alive = watched_tensor()
    capsule = versioned(x)
    managed, taken = managed_tensor_in(capsule), b"used_dltensor_versioned"
    signature = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
    signature(("PyCapsule_SetName", ctypes.pythonapi))(capsule, taken)
    del x, capsule
    assert alive() is not None
    deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(managed.deleter)
    thread = threading.Thread(target=deleter, args=(ctypes.addressof(managed),))
    thread.start()
    thread.join()
    assert alive() is None


def test_shared_memory_may_outlive_the_program(run_python):
    run_python("""
        import numpy as np
        array = np.from_dlpack(gs.ones([3]))
        tensor = gs.from_dlpack(np.ones(3).__dlpack__())
        chain = np.from_dlpack(tensor), gs.to_dlpack(tensor)
    """)


def test_set_tensor_leaves_a_consumer_the_old_memory():
    x = gs.ones([100000])
    array = np.from_dlpack(x)
    x.set_tensor(gs.zeros([2]))
    gs.full([100000], 7.0)
    gc.collect()
    assert (array == 1).all()


def test_read_only_memory_stays_read_only_on_import_and_export():
    x = gs.from_dlpack(Foreign(np.frombuffer(bytes(8), "float32")))
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert not np.from_dlpack(x).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        gs.from_dlpack(x).add_(1)
    with pytest.raises(BufferError, match=r"to_dlpack: .*read-only"):
        gs.to_dlpack(x)


def test_a_copy_is_made_and_flagged_only_on_request():
    x = gs.ones([2])
    shared, copied = versioned(x, copy=False, dl_device=(1, 0)), versioned(x, copy=True)
    assert (managed_tensor_in(shared).flags, managed_tensor_in(shared).data) == (0, x.data_ptr())
    assert managed_tensor_in(copied).flags == 2 and managed_tensor_in(copied).data != x.data_ptr()
    assert gs.from_dlpack(x, device="cpu", copy=False).data_ptr() == x.data_ptr()
    own = gs.from_dlpack(x, copy=True)
    x += 1
    assert own.tolist() == gs.from_dlpack(copied).tolist() == [1, 1]
    assert x.__dlpack_device__() == (1, 0)


def unaligned(index):
    array = np.frombuffer(bytearray(97), "float64", offset=1).reshape(3, 4)
    array[...] = np.arange(12).reshape(3, 4)
    return array[index]


@every_source
@pytest.mark.parametrize("index", LAYOUTS[:4], ids=str)
def test_unaligned_elements_are_copied(offer, index):
    array = unaligned(index)
    x = gs.from_dlpack(offer(array), copy=True)
    x += 1
    np.testing.assert_array_equal(x.numpy(), array + 1, strict=True)
    with pytest.raises(ValueError, match="not aligned"):
        gs.from_dlpack(offer(array), copy=False)


@pytest.mark.parametrize("offer", [np.asarray, Foreign, Legacy])
def test_an_object_is_copied_unasked_if_it_cannot_be_shared(offer):
    assert gs.from_dlpack(offer(unaligned(1))).tolist() == [4, 5, 6, 7]


@every_source
def test_a_copy_is_the_tensors_own_whatever_the_producer_does(offer):
    array = np.ones(2)
    gs.from_dlpack(offer(array), copy=True).add_(1)
    assert array.tolist() == [1, 1]


class OnAnotherDevice(Foreign):
    """Its memory is on a device that gradsmith lacks, unless it is asked for the CPU."""

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device is not None and copy is False:
            raise BufferError("it has to be copied")
        capsule = versioned(self.source, copy=True)
        managed_tensor_in(capsule).device_type = 1 if dl_device == (1, 0) else 10
        return capsule


def test_the_producer_is_asked_for_the_device():
    source = OnAnotherDevice(np.arange(2))
    assert gs.from_dlpack(source, device="cpu").tolist() == [0, 1]
    with pytest.raises(BufferError, match="has to be copied"):
        gs.from_dlpack(source, device="cpu", copy=False)
    with pytest.raises(BufferError, match="device type 10"):
        gs.from_dlpack(source)


class Immutable(Foreign):
    """As JAX does, it takes the arguments of DLPack 1.0 and gives the older kind of capsule."""

    def __dlpack__(self, **options):
        return self.source.__dlpack__()


def test_memory_is_read_only_if_its_producer_declines_to_say():
    array = np.ones(2)
    x = gs.from_dlpack(Immutable(array))
    assert x.data_ptr() == array.ctypes.data
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert gs.from_dlpack(Immutable(array), copy=True).add_(1).tolist() == [2, 2]
    assert array.tolist() == [1, 1]


def test_a_consumer_that_asks_as_pytorch_does_gets_no_negative_stride():
    x = gs.arange(6.0).reshape([2, 3])
    for view, flags in ((x[::-1], 2), (x[:, ::-2], 2), (x[:1][::-1], 0), (x[::-1, :0], 0)):
        managed = managed_tensor_in(capsule := versioned(view))
        assert min(managed.strides[:2]) >= 0 and managed.flags == flags
        assert gs.from_dlpack(capsule).tolist() == view.tolist()
    with pytest.raises(BufferError, match=r"negative strides.*clone"):
        versioned(x[::-1], copy=False)


def test_beside_pytorch_an_old_capsule_has_no_negative_stride(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.ModuleType("torch"))
    view = gs.arange(3.0)[::-1]
    for export in (gs.to_dlpack, gs.Tensor.__dlpack__):
        with pytest.raises(BufferError, match=r"negative strides.*clone"):
            export(view)
    assert np.from_dlpack(view).ctypes.data == view.data_ptr()
    assert gs.from_dlpack(view, device="cpu", copy=False).data_ptr() == view.data_ptr()


def test_the_consumers_version_chooses_the_capsule():
    x = gs.ones([2])
    for capsule in (x.__dlpack__(), x.__dlpack__(max_version=(0, 8)), gs.to_dlpack(x)):
        assert '"dltensor"' in repr(capsule)
    capsule = x.__dlpack__(max_version=(2, 0))
    assert managed_tensor_in(capsule).major == 1


def test_a_tensor_that_needs_a_gradient_leaves_only_by_an_explicit_call(leaf):
    x = leaf([1.0])
    for take in (np.from_dlpack, gs.from_dlpack):
        with pytest.raises(BufferError, match=r"detach\(\)"):
            take(x)
    made = gs.utils.dlpack.from_dlpack(gs.utils.dlpack.to_dlpack(x))
    assert made.stop_gradient and made.data_ptr() == x.data_ptr()


@pytest.mark.parametrize(
    "round_trip",
    [
        gs.from_dlpack,
        lambda x: gs.from_dlpack(Foreign(np.from_dlpack(x)[::-1])),
        lambda x: gs.from_numpy(np.from_dlpack(x)),
    ],
)
def test_a_write_to_memory_that_came_back_makes_a_saved_tensor_stale(round_trip, leaf):
    y = leaf([1.0, 2.0]).exp()
    round_trip(y.detach()[1:]).add_(1)
    with pytest.raises(RuntimeError, match="overwritten"):
        y.backward()


@pytest.mark.parametrize("swap", [False, True])
def test_two_tensors_on_one_foreign_memory_are_seen_to_overlap(swap, rng):
    array = rng.normal(size=(50, 50))
    expected = array + array.T
    pair = [gs.from_dlpack(Foreign(array)), gs.from_numpy(array)]
    pair[swap].add_(pair[not swap].T)
    np.testing.assert_array_equal(array, expected)


def test_a_tensor_is_seen_to_overlap_with_its_memory_borrowed_by_address():
    x = gs.arange(2500.0).reshape([50, 50])
    expected = x.numpy() + x.numpy().T
    memory = (ctypes.c_float * 2500).from_address(x.data_ptr())
    gs.from_numpy(np.ctypeslib.as_array(memory).reshape(50, 50)).add_(x.T)
    np.testing.assert_array_equal(x.numpy(), expected)


def test_a_byte_offset_counts_and_absent_strides_mean_row_major():
    capsule = versioned(np.arange(8.0).reshape(4, 2)[:3])
    managed_tensor_in(capsule).byte_offset, managed_tensor_in(capsule).strides = 16, None
    assert gs.from_dlpack(capsule).tolist() == [[2, 3], [4, 5], [6, 7]]


@pytest.mark.parametrize(
    ("field", "value", "error", "text"),
    [
        ("major", 2, BufferError, "version 1 of DLPack, got 2"),
        ("device_type", 10, BufferError, "device type 10"),
        ("code", 1, TypeError, "no dtype uint64"),
        ("code", 5, TypeError, "no dtype complex64"),
        ("lanes", 4, TypeError, "4 lanes"),
        ("rank", 17, ValueError, "at most 16 axes"),
        ("byte_offset", 3, ValueError, "not aligned"),
        ("data", None, ValueError, "no memory"),
    ],
)
def test_a_refused_capsule_stays_unused(field, value, error, text):
    capsule = versioned(np.arange(2.0))
    before = getattr(managed_tensor_in(capsule), field)
    setattr(managed_tensor_in(capsule), field, value)
    with pytest.raises(error, match=f"from_dlpack: .*{text}"):
        gs.from_dlpack(capsule)
    setattr(managed_tensor_in(capsule), field, before)
    assert gs.from_dlpack(capsule).tolist() == [0, 1]
    with pytest.raises(ValueError, match="only once"):
        gs.from_dlpack(capsule)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: gs.from_dlpack([1]), TypeError, "from_dlpack: .*got list"),
        (lambda x: gs.from_dlpack(np.ones(1, "uint16")), TypeError, "from_dlpack: .*uint16"),
        (lambda x: gs.from_dlpack(x, copy=1), TypeError, "'copy'"),
        (lambda x: gs.from_dlpack(x, device="tpu"), ValueError, "'tpu'"),
        (lambda x: gs.to_dlpack(np.ones(1)), TypeError, "to_dlpack: 'x'"),
        (lambda x: x.__dlpack__(stream=1), ValueError, "no streams"),
        (lambda x: x.__dlpack__(stream="main"), TypeError, "'stream'"),
        (lambda x: x.__dlpack__(max_version=1), TypeError, "'max_version'"),
        (lambda x: x.__dlpack__(dl_device=(10, 0)), BufferError, r"\(10, 0\)"),
    ],
)
def test_bad_arguments_are_refused(call, error, text):
    with pytest.raises(error, match=text):
        call(gs.ones([1]))


@pytest.mark.parametrize("dtype", ["bool", "int16", "bfloat16", "float8_e5m2", "float64"])
@pytest.mark.parametrize("index", LAYOUTS, ids=str)
def test_asarray_without_a_copy_shares_memory(dtype, index):
    x = gs.zeros([3, 4], dtype)
    array = np.asarray(x[index], copy=False)
    x[...] = 1
    assert (array.dtype.name, list(array.shape)) == (dtype, x[index].shape)
    assert (array.astype(float) == 1).all()


def test_asarray_without_a_copy_refuses_what_needs_one(leaf):
    with pytest.raises(ValueError, match="float32 becomes float64 only by a copy"):
        np.asarray(gs.ones([1]), "float64", copy=False)
    with pytest.raises(ValueError, match="needs a gradient"):
        np.asarray(leaf([1.0]), copy=False)
