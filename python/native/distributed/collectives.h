// What `distributed` needs of the runtime: writes that MPI makes, and the end of a backward pass.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// Raises if the rules for in-place ops forbid a write to the tensor now.
void check_write(PyObject* name, PyObject* target);
// Counts a write and replaces the history. If one of the sources needs a gradient, a pass that
// comes to the new values raises.
void record_write(PyObject* name, PyObject* target, PyObject* sources);
// Copies the values in, if there are any, across dtypes and places, and counts a write. It is no
// op, so no interceptor sees it and no history changes.
void store_values(PyObject* name, PyObject* target, PyObject* values);
PyObject* may_overlap(PyObject* first, PyObject* second);

PyObject* fills_grads();
// Calls `function(completed)` when the outermost running `backward` ends.
void call_after_backward(PyObject* function);

}  // namespace gs::python
