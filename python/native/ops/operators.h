// Connects Python's operator slots to the wrappers whose entries name them.
#pragma once

#include <string_view>

#include "python/native/ops/wrapper.h"

namespace gs::python {

// `name` is a special method such as "__add__", which also serves the reflected form.
void bind_operator(PyTypeObject& type, std::string_view name, WrapperCall call);

}  // namespace gs::python
