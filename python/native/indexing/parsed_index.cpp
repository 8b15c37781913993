#include "python/native/indexing/parsed_index.h"

#include "generated/ops_for_bindings.h"
#include "kernels/view/views.h"
#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/exchange/numpy.h"
#include "python/native/programs/static_variables.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/from_python.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/base/message.h"

namespace gs::python {
namespace {

[[noreturn]] void refuse(const std::string& received) {
  fail<IndexError>(
      "an index is made of ints, slices, None, '...', and lists, arrays or tensors of ints or "
      "bools, got {}",
      received);
}

// Converts a list, an array or a bool in an index to a tensor.
Tensor as_array(PyObject* item, Place place) try {
  const bool is_array = is_numpy_array(item);
  const bool is_text = PyUnicode_Check(item) || PyBytes_Check(item);
  if (!is_array && !PyBool_Check(item) && !is_numpy_scalar(item) &&
      (is_text || PySequence_Check(item) == 0)) {
    refuse(describe(item));
  }
  const bool is_sequence = !is_array && PySequence_Check(item) != 0;
  const Object data = is_sequence ? Object(PySequence_Tuple(item)) : Object::share(item);
  return copy_index_from_python(data.get(), place);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::Type && error.kind() != ErrorKind::Value) throw;
  refuse(message("{}: {}", describe(item), error.what()));
}

// The fast path for a bound that is None, which gives `absent`, or a plain int of 64 bits. It
// returns false for any other bound.
bool read_bound(PyObject* bound, int64_t absent, int64_t& value) {
  int overflow = 0;
  if (bound != Py_None && !PyLong_CheckExact(bound)) return false;
  value = bound == Py_None ? absent : PyLong_AsLongAndOverflow(bound, &overflow);
  return overflow == 0;
}

}  // namespace

Index::Index(PyObject* index, Place place) : place_(place), recorder_(Recorder::current()) {
  if (!PyTuple_Check(index)) {
    add(index);
    return;
  }
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(index); ++i) add(PyTuple_GET_ITEM(index, i));
}

Tensor Index::view_of(const Tensor& x) const {
  for (const program::TracedArgument& note : notes_) recorder_->note(note);
  return ops::_index(x, items_);
}

Ints Index::axes(const Tensor& x) const {
  if (recorder_ != nullptr && arrays_before_ellipsis_ != SIZE_MAX) recorder_->guard_rank(x);
  const size_t rank = x.ndim();
  if (indexed_axes_ > static_cast<int64_t>(rank)) {
    fail<IndexError>("{} indices are too many for {} axes", indexed_axes_, rank);
  }
  Ints axes = starts_;
  for (size_t i = arrays_before_ellipsis_; i < axes.size(); ++i) {
    axes[i] += static_cast<int64_t>(rank) - indexed_axes_;
  }
  return axes;
}

void Index::add(PyObject* item) {
  if (PyLong_CheckExact(item)) return add_integer(item);
  if (PySlice_Check(item)) return add_slice(item);
  if (item == Py_None || item == Py_Ellipsis) {
    count_item(false);
    items_.push_back(item == Py_None ? views::kNewAxis : views::kEllipsis);
    view_axes_ += item == Py_None ? 1 : 0;
    keeps_all_ = keeps_all_ && item == Py_Ellipsis && arrays_before_ellipsis_ == SIZE_MAX;
    if (item == Py_Ellipsis) arrays_before_ellipsis_ = arrays_.size();
  } else if (is_tensor(item)) {
    // A 0-d integer tensor counts as an int, and so gives a view. Iterating over a vector yields
    // such tensors where NumPy yields numbers.
    const Tensor& tensor = refuse_eager_variable(unwrap(item));
    if (recorder_ != nullptr) recorder_->guard_rank(tensor);
    const bool is_number = tensor.ndim() == 0 && kind_of(tensor.dtype()) == Kind::Integer;
    is_number ? add_integer(item) : add_array(to_global(tensor));
  } else if (PyIndex_Check(item) != 0 && !PyBool_Check(item) && !is_numpy_array(item)) {
    add_integer(item);
  } else {
    add_array(as_array(item, place_));
  }
}

Object Index::traced_value(PyObject* number, size_t ahead) {
  const bool is_integer_tensor = is_tensor(number) && unwrap(number).numel() == 1 &&
                                 kind_of(unwrap(number).dtype()) == Kind::Integer;
  if (recorder_ == nullptr || !(is_integer_tensor || is_size(number))) return Object::share(number);
  const Number found = trace_number(number, *recorder_);
  notes_.push_back({"items", static_cast<int32_t>(items_.size() + ahead), found});
  keeps_all_ = false;
  return Object(to_python(found.value));
}

void Index::add_slice(PyObject* slice) {
  const auto& parts = *reinterpret_cast<PySliceObject*>(slice);
  int64_t start = 0;
  int64_t stop = 0;
  int64_t step = 0;
  if (!read_bound(parts.step, 1, step) || step <= 0 || !read_bound(parts.start, 0, start) ||
      !read_bound(parts.stop, INT64_MAX, stop)) {
    const Object first = traced_value(parts.start, 1);
    const Object last = traced_value(parts.stop, 2);
    const Object plain(PySlice_New(first.get(), last.get(), parts.step));
    check(PySlice_Unpack(plain.get(), &start, &stop, &step));
  }
  count_item(false);
  for (const int64_t number : {int64_t{views::kSlice}, start, stop, step}) items_.push_back(number);
  keeps_all_ = keeps_all_ && start == 0 && stop == INT64_MAX && step == 1;
  ++view_axes_;
  ++indexed_axes_;
}

void Index::add_integer(PyObject* integer) {
  int64_t index = 0;
  if (!read_bound(integer, 0, index)) {
    index = PyNumber_AsSsize_t(traced_value(integer, 1).get(), PyExc_IndexError);
    if (index == -1 && PyErr_Occurred() != nullptr) throw PythonError();
  }
  count_item(true);
  items_.push_back(views::kInteger);
  items_.push_back(index);
  keeps_all_ = false;
  ++indexed_axes_;
}

void Index::add_array(Tensor array) {
  if (is_float(array.dtype())) refuse(message("values of {}", array.dtype()));
  count_item(true);
  starts_.push_back(view_axes_);
  const size_t width = array.dtype() == DType::Bool ? array.ndim() : 1;
  for (size_t axis = 0; axis < width; ++axis, ++view_axes_, ++indexed_axes_) {
    for (const int64_t number : Ints{views::kSlice, 0, INT64_MAX, 1}) items_.push_back(number);
  }
  arrays_.push_back(std::move(array));
}

void Index::count_item(bool is_advanced) {
  if (!std::exchange(after_advanced_, is_advanced) && is_advanced) ++advanced_runs_;
}

}  // namespace gs::python
