#include "python/native/base/errors.h"

#include <cstring>
#include <new>
#include <stdexcept>

#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/value.h"

namespace gs::python {
namespace {

PyObject* python_class(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Type: return PyExc_TypeError;
    case ErrorKind::Value: return PyExc_ValueError;
    case ErrorKind::Index: return PyExc_IndexError;
    case ErrorKind::Memory: return PyExc_MemoryError;
    case ErrorKind::ZeroDivision: return PyExc_ZeroDivisionError;
    case ErrorKind::Runtime: break;
  }
  return PyExc_RuntimeError;
}

// A message may quote a file name that is not valid UTF-8.
void set_error(PyObject* type, const char* text) {
  const auto size = static_cast<Py_ssize_t>(std::strlen(text));
  if (PyObject* value = PyUnicode_DecodeUTF8(text, size, "replace")) {
    PyErr_SetObject(type, value);
    Py_DECREF(value);
  }
}

}  // namespace

PyObject* raise_current(const char* name) {
  // A tracing recorder may hold notes of symbolic sizes for the op that has just failed. They must
  // not be matched to the next op's arguments, so they become guards.
  if (Recorder* const recorder = Recorder::innermost()) recorder->guard_notes();
  try {
    throw;
  } catch (const PythonError&) {
    return nullptr;
  } catch (Error& error) {
    if (name != nullptr) error.attribute_to(name);
    set_error(python_class(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::length_error&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

std::string describe(PyObject* object) {
  if (object == Py_None) return "None";
  if (is_tensor(object)) return message("a tensor, {}", Value(unwrap(object)));
  const char* type = Py_TYPE(object)->tp_name;
  const bool is_short = PyFloat_CheckExact(object) || PyBool_Check(object) ||
                        (PyUnicode_CheckExact(object) && PyUnicode_GET_LENGTH(object) <= 40);
  if (is_short) return message("{} {}", type, text_of(Object(PyObject_ASCII(object)).get()));
  // PyTorch's class is called Tensor too. _hints/tensors.py has a remedy for each of these.
  PyObject* const bases = Py_TYPE(object)->tp_mro;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(bases); ++i) {
    const std::string_view base =
        reinterpret_cast<PyTypeObject*>(PyTuple_GET_ITEM(bases, i))->tp_name;
    if (base == "torch._C.TensorBase") return "a PyTorch tensor";
    if (base.starts_with("jaxlib.") || base == "Tracer") return "a JAX array";
  }
  return type;
}

}  // namespace gs::python
