// The module's functions behind `save` and `load`. _C.pyi gives the types of their arguments.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// Opens a file of tensors. `file` is a descriptor, or for a stream, a function that takes an offset
// and a count and returns those bytes.
PyObject* open_tensor_file(PyObject* file, PyObject* name);
PyObject* describe_tensor_file(PyObject* file);
void read_stored(PyObject* file, PyObject* name, PyObject* target);
void write_stored(PyObject* tensors, PyObject* metadata, PyObject* write, PyObject* rewrite_start);
// Asks the system to start writing a file to disk. It does not wait, and leaves any error for
// `fsync` to report.
void start_writeback(PyObject* descriptor);

// Returns an instance of `type`, which is Tensor or a subclass, with uninitialised memory.
PyObject* allocate_tensor(PyObject* type, PyObject* shape, PyObject* dtype, PyObject* place);
// These read or write a range of elements, in row-major order, as bytes of `dtype`. The tensor's
// version does not change.
PyObject* range_bytes(PyObject* tensor, PyObject* first, PyObject* count, PyObject* dtype);
void fill_range(PyObject* tensor, PyObject* first, PyObject* bytes, PyObject* dtype);

PyObject* get_random_position();
void set_random_position(PyObject* seed, PyObject* position);

}  // namespace gs::python
