// DLPack capsules, which share memory with other libraries in both directions.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// With `as_bits` the elements pass as unsigned integers, for a consumer that lacks their type.
// It does not wait for the tensor's device.
PyObject* to_capsule(PyObject* tensor, PyObject* versioned, PyObject* copied, PyObject* as_bits);
// Refuses memory that is not on `device`, unless that is None. A refused capsule stays unused.
// With a `copy` of None it copies only unaligned elements. A capsule from before DLPack 1.0 cannot
// say whether its memory may be written to, so `legacy_is_read_only` does.
PyObject* from_capsule(PyObject* capsule, PyObject* device, PyObject* copy,
                       PyObject* legacy_is_read_only);

}  // namespace gs::python
