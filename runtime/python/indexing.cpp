// Reading and assigning with a basic index, and the sequence protocol.
#include "kernels/shapes/views.h"
#include "runtime/autograd/engine_ops.h"
#include "runtime/core/message.h"
#include "runtime/python/errors.h"
#include "runtime/python/from_python.h"
#include "runtime/python/library_ops.h"
#include "runtime/python/numpy.h"
#include "runtime/python/tensor_object.h"
#include "runtime/python/values.h"

namespace gs::python {
namespace {

bool is_integer_index(PyObject* item) {
  const auto is_one_integer = [](const Array& array) {
    return array.ndim() == 0 && kind_of(array.dtype()) == Kind::Integer;
  };
  if (PyLong_Check(item)) return !PyBool_Check(item);
  if (is_tensor(item)) return is_one_integer(unwrap(item).array());
  if (is_numpy_array(item)) return is_one_integer(copy_from_numpy(item));
  return PyIndex_Check(item) != 0;
}

void encode(PyObject* item, Ints& items) {
  if (item == Py_None) return items.push_back(views::kNewAxis);
  if (item == Py_Ellipsis) return items.push_back(views::kEllipsis);
  if (PySlice_Check(item)) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    check(PySlice_Unpack(item, &start, &stop, &step));
    for (const int64_t number : {int64_t{views::kSlice}, start, stop, step})
      items.push_back(number);
    return;
  }
  if (!is_integer_index(item)) {
    fail<IndexError>("an index is made of ints, slices, None and '...', got {}", describe(item));
  }
  const Py_ssize_t index = PyNumber_AsSsize_t(item, PyExc_IndexError);
  if (index == -1 && PyErr_Occurred() != nullptr) throw PythonError();
  items.push_back(views::kInteger);
  items.push_back(index);
}

Tensor select(PyObject* self, PyObject* index) {
  Ints items;
  if (PyTuple_Check(index)) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(index); ++i)
      encode(PyTuple_GET_ITEM(index, i), items);
  } else {
    encode(index, items);
  }
  return ops::_index(unwrap(self), items);
}

PyObject* get_item(PyObject* self, PyObject* index) {
  return guarded("getitem", [&] { return to_python(select(self, index)); });
}

// As in NumPy, the value may have extra leading axes of size 1.
Tensor without_extra_axes(Tensor value, size_t rank) {
  while (value.ndim() > rank && value.shape()[0] == 1)
    value = ops::_index(value, {views::kInteger, 0});
  return value;
}

int set_item(PyObject* self, PyObject* index, PyObject* value) {
  return guarded("setitem", [&] {
    if (value == nullptr) fail<TypeError>("a tensor's elements cannot be deleted");
    const Tensor region = select(self, index);
    if (is_tensor(value)) {
      ops::copy_(region, without_extra_axes(unwrap(value), region.ndim()));
    } else if (const std::optional<Scalar> number = as_number(value)) {
      ops::fill_(region, *number);
    } else {
      const Tensor data(copy_from_python(value, region.dtype(), false));
      ops::copy_(region, without_extra_axes(data, region.ndim()));
    }
    region.array().storage().rename_last_write("setitem");
    return 0;
  });
}

Py_ssize_t length(PyObject* self) {
  if (unwrap(self).ndim() > 0) return unwrap(self).shape()[0];
  PyErr_SetString(PyExc_TypeError, "a 0-d tensor has no length, and cannot be iterated over");
  return -1;
}

PyObject* row(PyObject* self, Py_ssize_t index) {
  return guarded("getitem", [&] {
    return to_python(ops::_index(unwrap(self), {views::kInteger, index}));
  });
}

PyObject* iterate(PyObject* self) { return length(self) < 0 ? nullptr : PySeqIter_New(self); }

int contains(PyObject* self, PyObject* value) {
  return guarded(nullptr, [&] {
    const Object matches(PyObject_RichCompare(self, value, Py_EQ));
    if (!is_tensor(matches.get())) return PyObject_IsTrue(matches.get());
    return PyObject_IsTrue(Object(PyObject_CallMethod(matches.get(), "any", nullptr)).get());
  });
}

}  // namespace

void define_tensor_indexing(PyTypeObject& type) {
  static PyMappingMethods mapping{
      .mp_length = length, .mp_subscript = get_item, .mp_ass_subscript = set_item};
  static PySequenceMethods sequence{.sq_length = length, .sq_item = row, .sq_contains = contains};
  type.tp_as_mapping = &mapping;
  type.tp_as_sequence = &sequence;
  type.tp_iter = iterate;
}

}  // namespace gs::python
