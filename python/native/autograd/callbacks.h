// Python functions that the graph holds and calls: hooks, PyLayers and recomputed functions.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// `handle` is a `HookHandle` of the package.
void register_python_hook(PyObject* tensor, PyObject* handle);

// `call` is the package's record of one use of a PyLayer. Returns a list of tensors.
PyObject* apply_layer(PyObject* name, PyObject* call, PyObject* inputs);
// Calls a function that a program records. Returns the tensors from before the call that need a
// gradient, and that it gave to differentiable ops.
PyObject* operands_with_history(PyObject* function);
// `function` takes no arguments and returns a list of tensors. Returns its side effect, or "".
PyObject* recompute(PyObject* function, PyObject* arguments, PyObject* replays_random);

}  // namespace gs::python
