// What generated wrappers use, and the table through which they reach the module.
#pragma once

#include <cmath>
#include <initializer_list>

#include "python/native/base/errors.h"
#include "python/native/ops/arguments.h"
#include "runtime/dispatch/profiler.h"

namespace gs::python {

// `self` is null when it is called as a function or an operator.
using WrapperCall = PyObject* (*)(PyObject* self, PyObject* const* args, Py_ssize_t count,
                                  PyObject* keywords);

struct Wrapper {
  const char* name;
  WrapperCall call;
  const char* doc;
  const char* method_doc = nullptr;  // Set if it is a method of Tensor too.
  const char* operators = "";        // Special methods, with spaces between them.
};

// Adds wrappers to a registry's table when the shared library that holds them is loaded.
struct WrapperRegistration {
  WrapperRegistration(std::string_view registry, std::initializer_list<Wrapper> added);
};

// Adds each wrapper of the registry that has this label to the module, as a function.
void add_functions(PyObject* module, PyObject* registry);

// Before the type is ready: gives it the operators that the library's wrappers claim.
void define_tensor_operators(PyTypeObject& type);
// After: adds each of those wrappers to the module, and the methods to the type.
void install_wrappers(PyObject* module, PyTypeObject& type);

}  // namespace gs::python
