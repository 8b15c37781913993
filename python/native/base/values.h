// Converts the values that are not tensors: numbers, lists of ints, strings and dtypes.
#pragma once

#include <optional>
#include <string_view>

#include "python/native/base/object.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

// Takes the Python objects that stand for the dtypes. The package calls it once, at import.
void set_dtype_objects(PyObject* by_name, PyObject* name_of);

inline bool is_plain_sequence(PyObject* object) {
  return PyList_Check(object) || PyTuple_Check(object) || PyRange_Check(object);
}

// Reads a Python or NumPy number, and gives no value for anything else. It throws ValueError for an
// int that does not fit in 64 bits.
std::optional<Scalar> as_number(PyObject* object);

// Reads the argument called `name`, and throws TypeError if it is not a T. The primary template
// serves `std::optional`, which is empty for None.
template <class T>
T read(PyObject* object, const char* name) {
  return object == Py_None ? T() : T(read<typename T::value_type>(object, name));
}
template <>
Scalar read(PyObject* object, const char* name);
template <>
double read(PyObject* object, const char* name);
template <>
int64_t read(PyObject* object, const char* name);
template <>
bool read(PyObject* object, const char* name);
template <>
std::string_view read(PyObject* object, const char* name);
template <>
Ints read(PyObject* object, const char* name);
template <>
Floats read(PyObject* object, const char* name);
template <>
Padding read(PyObject* object, const char* name);
template <>
DType read(PyObject* object, const char* name);
// A None in the list gives an undefined tensor.
template <>
TensorList read(PyObject* object, const char* name);

// These return a new reference, or throw.
PyObject* to_python(Scalar number);
PyObject* to_python(const Dims& dims);
PyObject* to_python(DType dtype);
PyObject* to_python(std::string_view text);

}  // namespace gs::python
