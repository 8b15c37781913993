// The functions and classes that the Python package provides for the bindings to call.
//
// The bindings are the lower layer, so they import nothing of the package. A module that has such a
// function marks it with the decorator `_C._provide`, and the bindings ask for it by its name.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// Keeps the object under its `__name__` for the rest of the process, and returns it.
PyObject* provide(PyObject* object);

// Throws RuntimeError if the package has provided nothing of that name.
Object provided(std::string_view name);

}  // namespace gs::python
