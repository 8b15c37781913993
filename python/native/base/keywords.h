// A throwing form of PyArg_ParseTupleAndKeywords, for methods whose speed does not matter.
#pragma once

#include <array>

#include "python/native/base/errors.h"

namespace gs::python {

template <class... Outputs>
void parse(PyObject* args, PyObject* keywords, const char* format,
           std::array<const char*, sizeof...(Outputs) + 1> names, Outputs... outputs) {
  char** const list = const_cast<char**>(names.data());
  if (PyArg_ParseTupleAndKeywords(args, keywords, format, list, outputs...) == 0)
    throw PythonError();
}

}  // namespace gs::python
