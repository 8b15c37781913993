// Python functions that the graph holds and calls: hooks, PyLayers and recomputed functions.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// Registers a gradient hook on a tensor. `handle` is a `HookHandle` of the Python package.
void register_python_hook(PyObject* tensor, PyObject* handle);

// Runs a PyLayer, and returns a list of tensors. `call` is the Python object for this one call of
// it.
PyObject* apply_layer(PyObject* name, PyObject* call, PyObject* inputs);
// Calls a function while a program is being traced. Returns the tensors that existed before the
// call, need a gradient, and were given to a differentiable op in it.
PyObject* operands_with_history(PyObject* function);
// Runs `function` under gradient checkpointing. It takes no arguments and returns a list of
// tensors. The result describes its first side effect, or is "".
PyObject* recompute(PyObject* function, PyObject* arguments, PyObject* replays_random);

}  // namespace gs::python
