// DLPack capsules, which share memory with other libraries in both directions.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// Exports a tensor's memory as a capsule, without waiting for its device. With `as_bits` the
// elements are labelled as unsigned integers, for a consumer that lacks their type.
PyObject* to_capsule(PyObject* tensor, PyObject* versioned, PyObject* copied, PyObject* as_bits);
// Imports a capsule as a tensor. It raises for memory that is not on `device`, unless that is None,
// and then leaves the capsule unused. If `copy` is None, it copies only unaligned elements. A
// capsule from before DLPack 1.0 has no read-only flag, so `legacy_is_read_only` supplies it.
PyObject* from_capsule(PyObject* capsule, PyObject* device, PyObject* copy,
                       PyObject* legacy_is_read_only, PyObject* is_ordered);

// Returns a GPU's stream, as the number that a producer's `__dlpack__` takes. The producer makes it
// wait for the data, which `is_ordered` then tells `from_capsule`. Without that, the stream is made
// to wait for all work on the GPU.
PyObject* stream_for_producer(PyObject* device);
// Makes a consumer's stream, or with None every stream, wait for what a GPU has queued.
void order_before_consumer(PyObject* device, PyObject* stream);

}  // namespace gs::python
