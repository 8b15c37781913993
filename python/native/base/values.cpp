#include "python/native/base/values.h"

#include <algorithm>
#include <array>

#include "python/native/base/errors.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/exchange/numpy.h"
#include "python/native/programs/static_variables.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/numbers.h"

namespace gs::python {
namespace {

// These references are never released, as the module is never unloaded.
std::array<PyObject*, kDTypeCount> dtype_objects;
PyObject* dtype_name_of;

[[noreturn]] void refuse(PyObject* object, const char* name, const char* wanted) {
  fail<TypeError>("'{}' must be {}, got {}", name, wanted, describe(object));
}

int64_t int64_of(PyObject* integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
  if (overflow != 0) fail<ValueError>("got an int that does not fit in 64 bits");
  return value;
}

// Reads a number, or a tensor or array with one element. While a program is traced, it tells the
// recorder which argument the number goes to: `position` is its index in a list, or `kWhole`.
std::optional<Scalar> single_number(PyObject* object, const char* name, int32_t position) {
  if (is_size(object)) return trace_size_argument(object, name, position);
  if (const std::optional<Scalar> number = as_number(object)) return number;
  if (is_numpy_array(object)) {
    const Array array = copy_from_numpy(object);
    return array.numel() == 1 ? std::optional(to_numbers(array)[0]) : std::nullopt;
  }
  if (!is_tensor(object) || numel_of(global_shape(unwrap(object))) != 1) return std::nullopt;
  if (should_record(unwrap(object))) {
    fail<TypeError>("'{}' is a plain number, so it passes no gradient on; detach the tensor", name);
  }
  report_value_read(unwrap(object));
  if (Recorder* const recorder = Recorder::current()) {
    const Number number = trace_number(object, *recorder);
    recorder->note({name, position, number});
    return number.value;
  }
  refuse_variable(unwrap(object));
  return item(to_global(unwrap(object)));
}

Scalar read_number(PyObject* object, const char* name, int32_t position) {
  const std::optional<Scalar> number = single_number(object, name, position);
  if (!number) refuse(object, name, "a number");
  return *number;
}

int64_t read_int(PyObject* object, const char* name, int32_t position) {
  if (PyLong_CheckExact(object)) return int64_of(object);
  const std::optional<Scalar> number = single_number(object, name, position);
  if (number && number->kind() == Kind::Integer) return number->integer();
  if (number || is_tensor(object) || is_numpy_array(object) || PyIndex_Check(object) == 0) {
    refuse(object, name, "an int");
  }
  return int64_of(Object(PyNumber_Index(object)).get());
}

Ints read_traced_ints(const Tensor& vector, const char* name, Recorder& recorder) {
  Ints ints;
  for (const program::SlotValue& each : recorder.perform(builtins::items, {vector})) {
    recorder.note({name, static_cast<int32_t>(ints.size()), each.number});
    ints.push_back(each.number.value.integer());
  }
  return ints;
}

}  // namespace

void set_dtype_objects(PyObject* by_name, PyObject* name_of) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    const std::string name = to_string(static_cast<DType>(i));
    dtype_objects[i] = Object(PyMapping_GetItemString(by_name, name.c_str())).release();
  }
  dtype_name_of = Py_NewRef(name_of);
}

std::optional<Scalar> as_number(PyObject* object) {
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) return int64_of(object);
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (is_size(object)) return number_of(object, nullptr).value;
  if (!is_numpy_scalar(object)) return std::nullopt;
  const Object plain(PyObject_CallMethod(object, "item", nullptr));
  return is_numpy_scalar(plain.get()) ? std::nullopt : as_number(plain.get());
}

template <>
Scalar read(PyObject* object, const char* name) {
  return read_number(object, name, program::kWhole);
}

template <>
double read(PyObject* object, const char* name) {
  return read<Scalar>(object, name).real();
}

template <>
int64_t read(PyObject* object, const char* name) {
  return read_int(object, name, program::kWhole);
}

template <>
bool read(PyObject* object, const char* name) {
  const std::optional<Scalar> number = as_number(object);
  if (!number || number->kind() == Kind::Float || (number->integer() & ~1) != 0) {
    refuse(object, name, "a bool");
  }
  return number->integer() != 0;
}

template <>
std::string_view read(PyObject* object, const char* name) {
  if (!PyUnicode_Check(object)) refuse(object, name, "a str");
  return text_of(object);
}

template <>
Ints read(PyObject* object, const char* name) {
  const bool is_vector = is_tensor(object)
                             ? unwrap(object).ndim() == 1
                             : is_numpy_array(object) && copy_from_numpy(object).ndim() == 1;
  if (!is_vector && !is_plain_sequence(object)) {
    if (PyIndex_Check(object) == 0) refuse(object, name, "an int or a list of ints");
    return read<int64_t>(object, name);
  }
  if (Recorder* const recorder = is_tensor(object) ? Recorder::current() : nullptr) {
    return read_traced_ints(unwrap(object), name, *recorder);
  }
  const Object items(PySequence_Tuple(object));
  Ints ints;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
    PyObject* const each = PyTuple_GET_ITEM(items.get(), i);
    if (PyIndex_Check(each) == 0) {
      fail<TypeError>("'{}' must hold ints, but item {} is {}", name, i, describe(each));
    }
    ints.push_back(read_int(each, name, static_cast<int32_t>(i)));
  }
  return ints;
}

template <>
Floats read(PyObject* object, const char* name) {
  if (!is_plain_sequence(object)) return {read<double>(object, name)};
  const Object items(PySequence_Tuple(object));
  Floats floats;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
    floats.push_back(
        read_number(PyTuple_GET_ITEM(items.get(), i), name, static_cast<int32_t>(i)).real());
  }
  return floats;
}

template <>
Padding read(PyObject* object, const char* name) {
  return PyUnicode_Check(object) ? Padding(text_of(object)) : Padding(read<Ints>(object, name));
}

template <>
DType read(PyObject* object, const char* name) {
  const auto* const known = std::find(dtype_objects.begin(), dtype_objects.end(), object);
  if (known != dtype_objects.end()) return static_cast<DType>(known - dtype_objects.begin());
  const Object text = PyUnicode_Check(object) ? Object::share(object)
                                              : Object(PyObject_CallOneArg(dtype_name_of, object));
  if (text.get() == Py_None) refuse(object, name, "a dtype");
  const std::optional<DType> dtype = parse_dtype(text_of(text.get()));
  if (!dtype)
    fail<TypeError>("there is no dtype '{}'; use one of: {}", text_of(text.get()), kAllDTypes);
  return *dtype;
}

template <>
TensorList read(PyObject* object, const char* name) {
  if (!PyList_Check(object) && !PyTuple_Check(object)) refuse(object, name, "a list of tensors");
  TensorList tensors;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
    PyObject* const each = PySequence_Fast_GET_ITEM(object, i);
    if (each != Py_None && !is_tensor(each)) {
      fail<TypeError>("'{}' must hold tensors, but item {} is {}", name, i, describe(each));
    }
    tensors.push_back(each == Py_None ? Tensor() : refuse_eager_variable(unwrap(each)));
  }
  return tensors;
}

PyObject* to_python(Scalar number) {
  if (number.kind() == Kind::Float) return Object(PyFloat_FromDouble(number.real())).release();
  if (number.kind() == Kind::Bool) return PyBool_FromLong(number.integer());
  return Object(PyLong_FromLongLong(number.integer())).release();
}

PyObject* to_python(const Dims& dims) {
  Object list(PyList_New(std::ssize(dims)));
  for (Py_ssize_t i = 0; i < std::ssize(dims); ++i) {
    PyList_SET_ITEM(list.get(), i, to_python(Scalar(dims[i])));
  }
  return list.release();
}

PyObject* to_python(DType dtype) { return Py_NewRef(dtype_objects[static_cast<size_t>(dtype)]); }

PyObject* to_python(std::string_view text) {
  return Object(PyUnicode_FromStringAndSize(text.data(), std::ssize(text))).release();
}

}  // namespace gs::python
