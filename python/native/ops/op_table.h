// The op descriptors as Python data.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// A new list with a dict for each op of the registry that has this label.
PyObject* describe_ops(PyObject* registry);

}  // namespace gs::python
