"""Another library's streams and memory, on the emulation of CUDA.

The emulation runs queued work as late as it may, so a missing wait gives a wrong value.
"""

import ctypes

import numpy as np

import gradsmith as gs

DEVICE = 1
TO_DEVICE, TO_HOST = 0, 1  # In the emulation.
# The emulation's functions have C++ linkage.
SYMBOLS = {
    "set_device": "_Z13cudaSetDevicei",
    "get_device": "_Z13cudaGetDevicePi",
    "create_stream": "_Z25cudaStreamCreateWithFlagsPPN9emulation6StreamEj",
    "synchronize": "_Z21cudaStreamSynchronizePN9emulation6StreamE",
    "create_event": "_Z24cudaEventCreateWithFlagsPPN9emulation5EventEj",
    "record": "_Z15cudaEventRecordPN9emulation5EventEPNS_6StreamE",
    "wait_event": "_Z19cudaStreamWaitEventPN9emulation6StreamEPNS_5EventEj",
    "pinned": "_Z13cudaHostAllocPPvmj",
    "copy": "_Z15cudaMemcpyAsyncPvPKvm14cudaMemcpyKindPN9emulation6StreamE",
}


class Stream:
    def __init__(self, library):
        self.library, self.handle = library, ctypes.c_void_p()
        self.call("set_device", DEVICE)
        self.call("create_stream", ctypes.byref(self.handle), 1)

    def call(self, name, *args):
        assert self.library[SYMBOLS[name]](*args) == 0

    def precede(self, follower):
        """Makes the stream with this number wait for what this one holds."""
        event = ctypes.c_void_p()
        self.call("create_event", ctypes.byref(event), 0)
        self.call("record", event, self.handle)
        self.call("wait_event", ctypes.c_void_p(follower), event, 0)


class Buffer:
    """Memory on the GPU, whose copies to and from the host are only queued on the stream."""

    def __init__(self, stream, values):
        self.stream, self.shape, self.dtype = stream, values.shape, values.dtype
        self.tensor = gs.to_tensor(np.zeros_like(values), place=gs.CUDAPlace(DEVICE))
        gs.device.synchronize(self.tensor.place)
        self.size, self.pinned = ctypes.c_size_t(values.nbytes), ctypes.c_void_p()
        stream.call("pinned", ctypes.byref(self.pinned), self.size, 0)
        ctypes.memmove(self.pinned, values.tobytes(), values.nbytes)
        self.address = ctypes.c_void_p(self.data_ptr())
        stream.call("copy", self.address, self.pinned, self.size, TO_DEVICE, stream.handle)

    def data_ptr(self):
        return self.tensor.data_ptr()

    def stride(self):
        return self.tensor.strides

    def get_device(self):
        return DEVICE

    def read(self):
        self.stream.call("copy", self.pinned, self.address, self.size, TO_HOST, self.stream.handle)
        self.stream.call("synchronize", self.stream.handle)
        return np.frombuffer(ctypes.string_at(self.pinned, self.size.value), self.dtype)
