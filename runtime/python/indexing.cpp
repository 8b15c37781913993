// Reading and assigning with an index, and the sequence protocol.
#include "kernels/shapes/infer.h"
#include "kernels/shapes/selection.h"
#include "kernels/shapes/views.h"
#include "runtime/autograd/engine_ops.h"
#include "runtime/autograd/history.h"
#include "runtime/core/copy.h"
#include "runtime/core/message.h"
#include "runtime/core/prefetch.h"
#include "runtime/core/profiler.h"
#include "runtime/python/errors.h"
#include "runtime/python/from_python.h"
#include "runtime/python/index.h"
#include "runtime/python/library_ops.h"
#include "runtime/python/numpy.h"
#include "runtime/python/tensor_object.h"
#include "runtime/python/values.h"

namespace gs::python {
namespace {

// What the arrays of an index pick from.
Tensor view_for_arrays(const Tensor& x, const Index& index) {
  return index.keeps_all() ? x : ops::_index(x, index.items());
}

Tensor view_of(const Tensor& x, const Ints& items) {
  Tensor view = ops::_index(x, items);
  prefetch_next_part(view.array(), true);
  return view;
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded("getitem", [&] {
    const profiler::Span span(profiler::Phase::Wrapper, "getitem");
    const Index index(key, unwrap(self).place());
    const Tensor& x = unwrap(self);
    const OuterCall outer("getitem");
    if (index.arrays().empty()) return to_python(view_of(x, index.items()));
    const Ints axes = index.axes(x.ndim());
    return to_python(ops::_take(view_for_arrays(x, index), index.arrays(), axes, index.in_front()));
  });
}

Tensor read_value(PyObject* value, DType dtype, Place place) {
  if (is_tensor(value)) {
    if (unwrap(value).place() != place) fail_mixed_places(place, unwrap(value).place());
    return unwrap(value);
  }
  if (is_numpy_array(value)) return Tensor(placed_on(copy_from_numpy(value, dtype), place));
  return stack_from_python(value, dtype, place);
}

// Whether a gradient that is summed over a broadcast would be rounded to a narrower dtype first.
bool narrows_gradient(const Tensor& value, DType dtype) {
  return value.dtype() != dtype && is_float(dtype) && should_record(value);
}

// As in NumPy, the value may have more axes than its place, if their size is 1.
Tensor fitted(Tensor value, const Dims& place, DType dtype) {
  while (value.ndim() > place.size() && value.shape()[0] == 1) {
    value = ops::_index(value, {views::kInteger, 0});
  }
  if (narrows_gradient(value, dtype) && value.shape() != place) {
    shapes::check_broadcasts(value.shape(), place);
    value = ops::expand(value, place);
  }
  return value.dtype() == dtype ? value : ops::cast(value, dtype);
}

void put(const Tensor& x, const Index& index, Tensor value) {
  const Ints axes = index.axes(x.ndim());
  const Tensor view = view_for_arrays(x, index);
  // Finding the place means counting the masks, which most values can do without.
  const bool needs_place =
      (value.ndim() > 0 && value.shape()[0] == 1) || narrows_gradient(value, x.dtype());
  const Dims place = needs_place ? shapes::taken(view, index.arrays(), axes, index.in_front()).shape
                                 : value.shape();
  ops::_put_(view, index.arrays(), fitted(std::move(value), place, x.dtype()), axes,
             index.in_front(), false, false);
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  return guarded("setitem", [&] {
    const profiler::Span span(profiler::Phase::Wrapper, "setitem");
    if (value == nullptr) fail<TypeError>("a tensor's elements cannot be deleted");
    const Index index(key, unwrap(self).place());
    const Tensor& x = unwrap(self);
    const bool is_basic = index.arrays().empty();
    const std::optional<Scalar> number =
        is_basic && !is_tensor(value) ? as_number(value) : std::nullopt;
    Tensor given = number ? Tensor() : read_value(value, x.dtype(), x.place());
    const OuterCall outer("setitem");
    if (!is_basic) {
      put(x, index, std::move(given));
    } else if (const Tensor region = view_of(x, index.items()); number) {
      ops::fill_(region, *number);
    } else {
      ops::copy_(region, fitted(std::move(given), region.shape(), x.dtype()), true);
    }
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
    const profiler::Span span(profiler::Phase::Wrapper, "getitem");
    const OuterCall outer("getitem");
    return to_python(view_of(unwrap(self), {views::kInteger, index}));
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
