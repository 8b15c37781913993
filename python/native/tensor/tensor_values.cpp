#include "python/native/tensor/tensor_values.h"

#include "python/native/autograd/callbacks.h"
#include "python/native/base/errors.h"
#include "python/native/base/keywords.h"
#include "python/native/base/provided.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/exchange/numpy.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/devices.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/numbers.h"

namespace gs::python {
namespace {

// The data, ready to be read on the CPU. Active modes are told that the values leave the graph.
Array export_array(PyObject* self) {
  guard_value_read(unwrap(self));
  report_value_read(unwrap(self));
  return when_ready(to_global(traced_values_of(unwrap(self))));
}

// Reads the only element. A trace gets a guard on its value, or with `truth_only` just on whether
// it is zero.
Scalar read_item(PyObject* self, bool truth_only = false) {
  const Tensor tensor = to_global(traced_values_of(unwrap(self)));
  refuse_variable(tensor);
  const Scalar number = tensor.place().is_cpu() ? item(tensor) : item(Tensor(when_ready(tensor)));
  if (Recorder* const recorder = Recorder::current()) guard_item(self, *recorder, truth_only);
  return number;
}

Scalar export_number(PyObject* self) {
  report_value_read(unwrap(self));
  return read_item(self);
}

PyObject* nest(const Dims& shape, size_t axis, const Scalar*& next) {
  if (axis == shape.size()) return to_python(*next++);
  Object list(PyList_New(shape[axis]));
  for (int64_t i = 0; i < shape[axis]; ++i)
    PyList_SET_ITEM(list.get(), i, nest(shape, axis + 1, next));
  return list.release();
}

}  // namespace

PyObject* to_numpy(PyObject* self, PyObject* /*unused*/) {
  return guarded("numpy", [&] { return copy_to_numpy(export_array(self)).release(); });
}

PyObject* as_array(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded("__array__", [&] {
    PyObject* dtype = Py_None;
    PyObject* copy = Py_None;
    parse(args, keywords, "|OO:__array__", {"dtype", "copy"}, &dtype, &copy);
    if (copy == Py_False) {
      const Object share = provided("shared_array");
      return PyObject_CallFunctionObjArgs(share.get(), self, dtype, nullptr);
    }
    if (should_record(unwrap(self))) {
      const Object checker = provided("check_conversion");
      const Object none(PyObject_CallOneArg(checker.get(), self));
    }
    when_ready(unwrap(self), true);
    Object array(to_numpy(self, nullptr));
    return dtype == Py_None ? array.release()
                            : PyObject_CallMethod(array.get(), "astype", "(O)", dtype);
  });
}

PyObject* to_list(PyObject* self, PyObject* /*unused*/) {
  return guarded("tolist", [&] {
    const Array array = export_array(self);
    const std::vector<Scalar> numbers = to_numbers(array);
    const Scalar* next = numbers.data();
    return nest(array.shape(), 0, next);
  });
}

PyObject* to_item(PyObject* self, PyObject* index) {
  return guarded("item", [&] {
    if (PyTuple_GET_SIZE(index) == 0) return to_python(export_number(self));
    const Object pick = provided("item_at");
    return PyObject_CallFunctionObjArgs(pick.get(), self, index, nullptr);
  });
}

PyObject* to_float(PyObject* self) {
  return guarded("float", [&] { return PyFloat_FromDouble(export_number(self).real()); });
}

PyObject* to_int(PyObject* self) {
  return guarded("int", [&] {
    const Scalar number = read_item(self);
    return number.kind() == Kind::Float ? PyLong_FromDouble(number.real())
                                        : PyLong_FromLongLong(number.integer());
  });
}

PyObject* to_index(PyObject* self) {
  return guarded(nullptr, [&] {
    if (numel_of(global_shape(unwrap(self))) != 1 ||
        kind_of(unwrap(self).dtype()) != Kind::Integer) {
      fail<TypeError>("only an integer tensor with one element is an index, got {}",
                      describe(self));
    }
    when_ready(unwrap(self), true);
    return to_int(self);
  });
}

int to_bool(PyObject* self) {
  return guarded("bool", [&]() -> int { return read_item(self, true).real() != 0; });
}

PyObject* represent(PyObject* self) {
  const Suspension unseen;  // Printing is not to be cast, counted or checked for NaN.
  return guarded(nullptr,
                 [&] { return PyObject_CallOneArg(provided("format_tensor").get(), self); });
}

PyObject* format(PyObject* self, PyObject* specification) {
  if (PyUnicode_Check(specification) && PyUnicode_GET_LENGTH(specification) == 0 &&
      unwrap(self).ndim() > 0) {
    return PyObject_Str(self);
  }
  return guarded("format", [&] {
    return PyObject_Format(Object(to_python(read_item(self))).get(), specification);
  });
}

}  // namespace gs::python
