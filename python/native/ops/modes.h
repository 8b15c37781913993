// The interceptors that Python's context managers turn on, as opaque objects.
#pragma once

#include "python/native/base/object.h"
#include "runtime/dispatch/interceptor.h"

namespace gs::python {

const std::shared_ptr<Interceptor>& mode_in(PyObject* capsule);
PyObject* mode_to_python(std::shared_ptr<Interceptor> mode);

// `classes` is a dict from op names to True for the low dtype, and False for float32.
PyObject* make_auto_cast(PyObject* enabled, PyObject* dtype, PyObject* promotes, PyObject* classes);
// The one that acts on this thread, or None.
PyObject* current_auto_cast();
PyObject* make_nan_check();
// Counts the outermost calls outside backward in a dict, as {op: {dtype: count}}.
PyObject* make_op_counter(PyObject* counts);

void enter_mode(PyObject* mode);
void leave_mode(PyObject* mode);

}  // namespace gs::python
