// Owned references to Python objects, and the exception that stands for a Python error.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace gs::python {

// Thrown once Python's error indicator has been set.
struct PythonError : std::exception {};

class Object {
 public:
  Object() = default;
  // Takes over a new reference, as the C API returns it. Null throws PythonError.
  explicit Object(PyObject* owned) : object_(owned) {
    if (owned == nullptr) throw PythonError();
  }
  Object(Object&& other) noexcept : object_(other.release()) {}
  Object& operator=(Object&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  // When Python ends a daemon thread at exit, its stack unwinds without the GIL. The reference is
  // then leaked, since changing its count would be a data race.
  ~Object() {
    if (object_ != nullptr && PyGILState_Check() != 0) Py_DECREF(object_);
  }

  static Object share(PyObject* borrowed) { return Object(Py_XNewRef(borrowed)); }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  Object attribute(const char* name) const { return Object(PyObject_GetAttrString(object_, name)); }

 private:
  PyObject* object_ = nullptr;
};

// Throws PythonError if a function of the C API has reported failure by a negative status.
inline int check(int status) {
  if (status < 0) throw PythonError();
  return status;
}

inline Object import(const char* module) { return Object(PyImport_ImportModule(module)); }

// The UTF-8 text of a str, valid while the object lives.
inline std::string_view text_of(PyObject* string) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(string, &size);
  if (data == nullptr) throw PythonError();
  return {data, static_cast<size_t>(size)};
}

// The C API stores functions of every calling convention as a PyCFunction.
template <class Function>
PyCFunction as_method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

}  // namespace gs::python
