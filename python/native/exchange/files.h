// The module's functions behind `save` and `load`. _C.pyi gives the types of their arguments.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// `file` is a descriptor, or a function that gives the bytes of a stream from an offset and count.
PyObject* open_tensor_file(PyObject* file, PyObject* name);
PyObject* describe_tensor_file(PyObject* file);
void read_stored(PyObject* file, PyObject* name, PyObject* target);
void write_stored(PyObject* tensors, PyObject* metadata, PyObject* write, PyObject* rewrite_start);
// Only a hint: it does not wait for the disk, and leaves any error for `fsync` to report.
void start_writeback(PyObject* descriptor);

// An instance of Tensor or of a subclass, with memory that is not initialised.
PyObject* allocate_tensor(PyObject* type, PyObject* shape, PyObject* dtype, PyObject* place);
// These move elements in row-major order, and `dtype` is that of the bytes. No version changes.
PyObject* range_bytes(PyObject* tensor, PyObject* first, PyObject* count, PyObject* dtype);
void fill_range(PyObject* tensor, PyObject* first, PyObject* bytes, PyObject* dtype);

PyObject* get_random_position();
void set_random_position(PyObject* seed, PyObject* position);

}  // namespace gs::python
