// The op descriptors as Python data.
#pragma once

#include "runtime/python/object.h"

namespace gs::python {

// A new list with a dict for each op of the library.
PyObject* describe_ops();

}  // namespace gs::python
