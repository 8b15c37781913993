// Converts Python's objects for the C interface.
//
// It uses only Python's stable ABI and reads a tensor through its Python methods, so one binary
// serves every version of Python and of PyTorch. A `target` is the tuple
// (address of the GsOp, tensor type, Spec type, {dtype: code}, {code: dtype}).
#pragma once

#include <Python.h>

#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <memory>
#include <memory_resource>
#include <numeric>
#include <span>

#include "runtime/include/gradsmith/c_api.h"

namespace gs::binding {

struct PythonError {};

struct Release {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

inline PyObject* checked(PyObject* object) {
  return object != nullptr ? object : throw PythonError();
}
inline Owned own(PyObject* object) { return Owned(checked(object)); }

template <class T>
T unless_error(T value) {
  return value != T(-1) || PyErr_Occurred() == nullptr ? value : throw PythonError();
}
inline int64_t int_of(PyObject* object) { return unless_error<int64_t>(PyLong_AsLongLong(object)); }
inline double float_of(PyObject* object) { return unless_error(PyFloat_AsDouble(object)); }
template <class Pointer>
Pointer address_of(PyObject* object) {
  return std::bit_cast<Pointer>(int_of(object));
}
inline PyObject* item(PyObject* tuple, size_t i) {
  return checked(PyTuple_GetItem(tuple, static_cast<Py_ssize_t>(i)));
}

inline PyObject* interned(const char* name) { return checked(PyUnicode_InternFromString(name)); }
inline Owned attribute(PyObject* object, PyObject* name) {
  return own(PyObject_GetAttr(object, name));
}
inline Owned method_result(PyObject* object, PyObject* name) {
  return own(PyObject_CallMethodObjArgs(object, name, nullptr));
}

inline int64_t numel_of(const DLTensor& tensor) {
  return std::accumulate(tensor.shape, tensor.shape + tensor.ndim, int64_t{1}, std::multiplies());
}

inline void raise_unless_ok(GsStatus status, const GsError& error) {
  if (status == GS_OK) return;
  if (PyErr_Occurred() != nullptr) throw PythonError();  // The engine has seen a Ctrl-C.
  const std::array types{PyExc_TypeError,    PyExc_ValueError,  PyExc_IndexError,
                         PyExc_RuntimeError, PyExc_MemoryError, PyExc_ZeroDivisionError};
  const auto size = static_cast<Py_ssize_t>(std::strlen(error.text));
  PyErr_SetObject(types[status - 1], own(PyUnicode_DecodeUTF8(error.text, size, "replace")).get());
  throw PythonError();
}

// Converts the Python objects of one call, and holds the lists that the results point to.
class Reader {
 public:
  explicit Reader(PyObject* target) : target_(target) {}

  DLDataType dtype(PyObject* object) const {
    PyObject* const code = PyDict_GetItemWithError(item(target_, 3), object);
    if (code == nullptr && PyErr_Occurred() == nullptr) {
      PyErr_Format(PyExc_TypeError, "gradsmith's ops have no dtype %S", object);
    }
    return std::bit_cast<DLDataType>(static_cast<uint32_t>(int_of(checked(code))));
  }

  // Returns a Spec.
  Owned spec(std::span<const int64_t> sizes, DLDataType dtype) const {
    const Owned shape = own(PyTuple_New(std::ssize(sizes)));
    for (Py_ssize_t i = 0; i < std::ssize(sizes); ++i) {
      PyTuple_SetItem(shape.get(), i, checked(PyLong_FromLongLong(sizes[i])));
    }
    const Owned code = own(PyLong_FromUnsignedLong(std::bit_cast<uint32_t>(dtype)));
    const Owned object = own(PyObject_GetItem(item(target_, 4), code.get()));
    const Owned args = own(PyTuple_Pack(1, own(PyTuple_Pack(2, shape.get(), object.get())).get()));
    // The class's own constructor is written in Python, and only calls this.
    static const auto kNew = std::bit_cast<newfunc>(PyType_GetSlot(&PyTuple_Type, Py_tp_new));
    return own(kNew(reinterpret_cast<PyTypeObject*>(item(target_, 2)), args.get(), nullptr));
  }
  Owned spec(const GsResultType& type) const {
    return spec({type.shape, static_cast<size_t>(type.ndim)}, type.dtype);
  }

  std::pmr::memory_resource* memory() { return &memory_; }
  template <class T>
  std::span<T> array(size_t count) {
    return {std::pmr::polymorphic_allocator<T>(&memory_).allocate(count), count};
  }

  // Converts each item of a list or a tuple.
  template <class Convert>
  auto each(PyObject* sequence, const Convert& convert) {
    const bool is_list = PyList_Check(sequence);
    const Owned held = own(is_list ? PyList_AsTuple(sequence) : Py_NewRef(sequence));
    const auto items = array<decltype(convert(sequence))>(unless_error(PyTuple_Size(held.get())));
    for (size_t i = 0; i < items.size(); ++i) items[i] = convert(item(held.get(), i));
    return items;
  }

  DLTensor tensor(PyObject* object, bool with_elements) {
    static PyObject* const kShape = interned("shape");
    static PyObject* const kDType = interned("dtype");
    static PyObject* const kDataPtr = interned("data_ptr");
    static PyObject* const kStride = interned("stride");
    static PyObject* const kGetDevice = interned("get_device");
    const std::span shape = each(attribute(object, kShape).get(), int_of);
    DLTensor found{.device = {kDLCPU, 0},
                   .ndim = static_cast<int32_t>(shape.size()),
                   .dtype = dtype(attribute(object, kDType).get()),
                   .shape = shape.data()};
    if (!with_elements) return found;
    found.data = address_of<void*>(method_result(object, kDataPtr).get());
    found.strides = each(method_result(object, kStride).get(), int_of).data();
    if (const int64_t device = int_of(method_result(object, kGetDevice).get()); device >= 0) {
      found.device = {kDLCUDA, static_cast<int32_t>(device)};
    }
    return found;
  }

  GsValue value(PyObject* object, bool with_elements) {
    if (object == Py_None) return {GS_NONE};
    if (is_a(object, 1) && with_elements)
      return {.kind = GS_TENSOR, .tensor = tensor(object, true)};
    if (is_a(object, 1) || is_a(object, 2))
      return {.kind = GS_SHAPE, .tensor = tensor(object, false)};
    if (PyBool_Check(object)) return {GS_BOOL, object == Py_True ? 1 : 0};
    if (PyLong_Check(object)) return {GS_INT, int_of(object)};
    if (PyFloat_Check(object)) return {.kind = GS_FLOAT, .real = float_of(object)};
    if (PyUnicode_Check(object)) {
      Py_ssize_t size = 0;
      const char* const text = PyUnicode_AsUTF8AndSize(object, &size);
      if (text == nullptr) throw PythonError();
      return {.kind = GS_TEXT, .items = text, .count = static_cast<size_t>(size)};
    }
    // Ints come in a tuple and floats in a list, which also tells two empty ones apart.
    if (PyTuple_Check(object)) return listed(GS_INTS, each(object, int_of));
    if (PyList_Check(object)) return listed(GS_FLOATS, each(object, float_of));
    return {.kind = GS_DTYPE, .tensor = {.dtype = dtype(object)}};
  }

  GsCall call(PyObject* values, PyObject* batch_rank, PyObject* default_dtype, bool with_elements) {
    const std::span read = each(values, [&](PyObject* one) { return value(one, with_elements); });
    return {.values = read.data(),
            .value_count = read.size(),
            .batch_rank = static_cast<size_t>(int_of(batch_rank)),
            .context = {.default_dtype = dtype(default_dtype)}};
  }

  void infer(const GsCall& call, GsInference& inference) const {
    GsError error;
    raise_unless_ok(op()->infer(op(), &call, &inference, &error), error);
  }

  // It releases the interpreter's lock if the tensors are large.
  void run(const GsCall& call, std::span<const DLTensor> outputs) const {
    constexpr int64_t kUnlockElements = int64_t{1} << 16;
    const GsOp* const own_op = op();
    int64_t elements = 0;
    for (const DLTensor& output : outputs) elements += numel_of(output);
    for (const GsValue& each : std::span(call.values, call.value_count)) {
      elements += each.kind == GS_TENSOR ? numel_of(each.tensor) : 0;
    }
    GsError error;
    PyThreadState* const state = elements >= kUnlockElements ? PyEval_SaveThread() : nullptr;
    const GsStatus status = own_op->run(own_op, &call, outputs.data(), outputs.size(), &error);
    if (state != nullptr) PyEval_RestoreThread(state);
    raise_unless_ok(status, error);
  }

 private:
  const GsOp* op() const { return address_of<const GsOp*>(item(target_, 0)); }
  bool is_a(PyObject* object, size_t type) const {
    return PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(item(target_, type))) != 0;
  }
  static GsValue listed(GsKind kind, auto items) {
    return {.kind = kind, .items = items.data(), .count = items.size()};
  }

  PyObject* target_;
  std::array<std::byte, 4096> buffer_;
  std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};
};

}  // namespace gs::binding
