// The usual call in eager PyTorch, and its gradient, without the dispatcher and with little Python.
//
// A small call would otherwise cost several times as much. Each function takes a `Shortcut` of
// gradsmith/_frameworks/torch_shortcut.py. It returns None, having done nothing, if a mode or a
// transform is active or a value is out of the ordinary. The registered operator then does the
// work.
#pragma once

#include <Python.h>

namespace gs::binding {

// try_forward(shortcut, values) returns the results in a tuple, with their node if they need one.
PyObject* try_forward(PyObject* const* args);
// try_in_place(shortcut, values) returns True. It leaves the tensors' versions to the caller.
PyObject* try_in_place(PyObject* const* args);
// try_backward(plan, saved tensors, gradients of the results) returns what the node's `backward`
// does. The plan is what `try_forward` gave the node.
PyObject* try_backward(PyObject* const* args);

}  // namespace gs::binding
