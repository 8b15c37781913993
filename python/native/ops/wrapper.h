// The table of the ops' Python functions, which generated code fills and the module installs.
#pragma once

#include <initializer_list>

#include "python/native/base/object.h"
#include "runtime/dispatch/op.h"

namespace gs::python {

// A function in CPython's vectorcall convention. `self` is null unless it is called as a method.
using WrapperCall = PyObject* (*)(PyObject* self, PyObject* const* args, Py_ssize_t count,
                                  PyObject* keywords);

// Converts the arguments, calls `function`, and converts its result or its exception.
// call_op.h defines it, and the generated wrappers.cpp instantiates it once for each signature.
template <class Result, class... Params>
[[gnu::noinline]] PyObject* call_op(PyObject* self, PyObject* const* args, Py_ssize_t count,
                                    PyObject* keywords, const OpInfo& op,
                                    Result (*function)(Params...));

// The wrapper of one op. It compiles to two loads and a jump.
template <auto Function, const OpInfo& Op>
PyObject* wrap(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  return call_op(self, args, count, keywords, Op, Function);
}

// The forms of call that an op accepts beyond its signature. See codegen/ir/spellings.py.
struct Spellings {
  const char* keywords = "";        // Pairs such as "dim=axis", with spaces between them.
  const char* unpacked = "";        // The `int[]` argument whose ints may be given one by one.
  bool is_factory = false;          // It takes `device` and `requires_grad`.
  const char* overload = "";        // The op that takes a call which does not fit this one.
  const char* unlike_pytorch = "";  // What to write for PyTorch's op of the same name.
};

struct Wrapper {
  const char* name;
  WrapperCall call;
  const char* doc;
  const char* method_doc = nullptr;  // Set if it is a method of Tensor too.
  const char* operators = "";        // Special methods, with spaces between them.
  Spellings spellings{};             // Set only under the op's own name, not under an alias.
};

// Adds wrappers to a registry's table when the shared library that holds them is loaded.
struct WrapperRegistration {
  WrapperRegistration(std::string_view registry, std::initializer_list<Wrapper> added);
};

// Null if the registry with this label has no wrapper of that name.
const Wrapper* find_wrapper(std::string_view registry, std::string_view name);
// A new Python function that calls the wrapper, and belongs to no module.
Object function_of(const Wrapper& wrapper);

// Adds each wrapper of the registry that has this label to the module, as a function.
void add_functions(PyObject* module, PyObject* registry);

// A Python function for the library's op of this name. If the op has no wrapper, as most private
// ops have none, the function makes a boxed call. That is slower, and behaves the same.
PyObject* op_function(PyObject* name);

// Gives the Tensor type the operators that the library's entries claim. Call it before
// PyType_Ready.
void define_tensor_operators(PyTypeObject& type);
// Adds the library's wrappers to the module, and their methods to the Tensor type. Call it after
// PyType_Ready.
void install_wrappers(PyObject* module, PyTypeObject& type);

}  // namespace gs::python
