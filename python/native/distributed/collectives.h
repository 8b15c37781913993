// What `distributed` needs of the runtime: writes that MPI makes, and the end of a backward pass.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// Raises if the rules for in-place ops forbid a write to the tensor now.
void check_write(PyObject* name, PyObject* target);
// Accounts for a write that MPI has made: it increments the version and replaces the history. If a
// source needs a gradient, a backward pass that reaches the new values raises.
void record_write(PyObject* name, PyObject* target, PyObject* sources);
// Copies `values` into the target, unless that is None, and increments the version. It converts the
// dtype and place. It is not an op, so no interceptor sees it and no history changes.
void store_values(PyObject* name, PyObject* target, PyObject* values);
PyObject* may_overlap(PyObject* first, PyObject* second);

// Whether the innermost running backward pass is a `backward`, and not a `grad`.
PyObject* fills_grads();
// Calls `function(completed)` when the outermost running `backward` ends.
void call_after_backward(PyObject* function);

}  // namespace gs::python
