// The methods and slots that convert a tensor's values to a NumPy array, Python numbers or text.
#pragma once

#include "python/native/tensor/tensor_object.h"

namespace gs::python {

PyObject* to_numpy(PyObject* self, PyObject* unused);
PyObject* as_array(PyObject* self, PyObject* args, PyObject* keywords);
PyObject* to_list(PyObject* self, PyObject* unused);
PyObject* to_item(PyObject* self, PyObject* index);
PyObject* to_float(PyObject* self);
PyObject* to_int(PyObject* self);
PyObject* to_index(PyObject* self);
int to_bool(PyObject* self);
PyObject* represent(PyObject* self);
PyObject* format(PyObject* self, PyObject* specification);

}  // namespace gs::python
