// Generated from the op registry. Do not edit.
// The Python wrapper's body, once for each C++ signature that an op has.
#include "python/native/ops/call_op.h"

namespace gs::python {

using Args = PyObject* const*;

template PyObject* call_op(PyObject*, Args, Py_ssize_t, PyObject*, const OpInfo&,
    Tensor (*)(const Operand&));
template PyObject* call_op(PyObject*, Args, Py_ssize_t, PyObject*, const OpInfo&,
    Tensor (*)(const Tensor&));

}  // namespace gs::python
