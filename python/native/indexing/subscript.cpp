// Reading and assigning with an index, and the sequence protocol.
#include "generated/ops_for_bindings.h"
#include "kernels/view/views.h"
#include "python/native/base/errors.h"
#include "python/native/base/provided.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/exchange/numpy.h"
#include "python/native/indexing/parsed_index.h"
#include "python/native/programs/static_variables.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/from_python.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/profiler.h"
#include "runtime/program/assignment.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/prefetch_array.h"

namespace gs::python {
namespace {

// The tensor that the advanced part of an index selects from.
Tensor view_for_arrays(const Tensor& x, const Index& index) {
  return index.keeps_all() ? x : index.view_of(x);
}

Tensor with_prefetch(Tensor view) {
  prefetch_next_part(view.array(), true);
  return view;
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded("getitem", [&] {
    const profiler::Span span(profiler::Phase::Wrapper, "getitem");
    const Index index(key, unwrap(self).place());
    const Tensor& x = unwrap(self);
    const OuterCall outer("getitem");
    if (index.arrays().empty()) return to_python(with_prefetch(index.view_of(x)));
    const Ints axes = index.axes(x);
    return to_python(ops::_take(view_for_arrays(x, index), index.arrays(), axes, index.in_front()));
  });
}

Tensor read_value(PyObject* value, DType dtype, Place place) {
  if (is_tensor(value)) {
    if (unwrap(value).place() != place) fail_mixed_places(place, unwrap(value).place());
    return to_global(refuse_eager_variable(unwrap(value)));
  }
  if (is_numpy_array(value)) return Tensor(placed_on(copy_from_numpy(value, dtype), place));
  return stack_from_python(value, dtype, place);
}

void assign(const Tensor& x, const Index& index, Tensor value) {
  const bool is_basic = index.arrays().empty();
  const Ints axes = is_basic ? Ints() : index.axes(x);
  const Tensor view = is_basic ? with_prefetch(index.view_of(x)) : view_for_arrays(x, index);
  if (Recorder* const recorder = Recorder::current()) {
    recorder->perform(builtins::setitem, {view, value, index.arrays(), axes, index.in_front()});
  } else if (is_basic) {
    program::assign(view, std::move(value));
  } else {
    program::assign(view, index.arrays(), axes, index.in_front(), std::move(value));
  }
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  return guarded("setitem", [&] {
    const profiler::Span span(profiler::Phase::Wrapper, "setitem");
    if (value == nullptr) fail<TypeError>("a tensor's elements cannot be deleted");
    if (layout_of(unwrap(self)) != nullptr) {
      const Object assign = provided("assign");
      const Object done(PyObject_CallFunctionObjArgs(assign.get(), self, key, value, nullptr));
      return 0;
    }
    const Index index(key, unwrap(self).place());
    const Tensor& x = unwrap(self);
    const bool is_basic = index.arrays().empty();
    const std::optional<Scalar> number =
        is_basic && !is_tensor(value) && !is_size(value) ? as_number(value) : std::nullopt;
    Tensor given = number ? Tensor() : read_value(value, x.dtype(), x.place());
    const OuterCall outer("setitem");
    if (number) {
      ops::fill_(with_prefetch(index.view_of(x)), *number);
    } else {
      assign(x, index, std::move(given));
    }
    return 0;
  });
}

Py_ssize_t length(PyObject* self) {
  return guarded(nullptr, [&]() -> Py_ssize_t {
    const Tensor& x = unwrap(self);
    if (x.ndim() == 0) fail<TypeError>("a 0-d tensor has no length, and cannot be iterated over");
    if (Recorder* const recorder = Recorder::current()) recorder->guard(recorder->sizes_of(x)[0]);
    return global_shape(x)[0];
  });
}

PyObject* row(PyObject* self, Py_ssize_t index) {
  return guarded("getitem", [&] {
    const profiler::Span span(profiler::Phase::Wrapper, "getitem");
    const OuterCall outer("getitem");
    // Python ends a loop over the rows with this IndexError. It must not come from the op, since a
    // trace is abandoned when an op fails.
    if (unwrap(self).ndim() > 0 && index == global_shape(unwrap(self))[0]) {
      fail<IndexError>("index {} is out of range for shape {}", index, unwrap(self).shape());
    }
    return to_python(with_prefetch(ops::_index(unwrap(self), {views::kInteger, index})));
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
