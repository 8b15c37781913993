#include "python/native/tensor/from_python.h"

#include <algorithm>
#include <vector>

#include "generated/ops_for_bindings.h"
#include "kernels/view/views.h"
#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/exchange/numpy.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/dropped_gradients.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/numbers.h"

namespace gs::python {
namespace {

// Flattens nested data into one list of numbers, and finds their shape. An array or a tensor among
// the data reserves a range of that list, into which `build` copies it.
class Flattener {
 public:
  Flattener(PyObject* data, std::optional<DType> cast_to) : cast_to_(cast_to) { visit(data, 0); }

  // The widest kind among the elements, or Bool if there are none.
  Kind kind() const {
    Kind kind = kind_;
    for (const auto& [offset, part] : arrays_) kind = std::max(kind, kind_of(part.dtype()));
    return kind;
  }
  bool is_empty() const { return numbers_.empty() && arrays_.empty(); }

  bool needs_gradient() const { return needs_gradient_; }
  bool would_lose_gradient() const {
    return needs_gradient_ && std::ranges::any_of(traced_parts_, [](const auto& each) {
             return is_tensor(each.second.get()) && has_gradient_to_lose(unwrap(each.second.get()));
           });
  }

  Tensor build(std::optional<DType> wanted, Place place) const {
    Array all = from_numbers(numbers_, shape_, wanted ? wanted : common_dtype());
    for (const auto& [offset, part] : arrays_) {
      Geometry region = Geometry::contiguous(part.shape());
      region.offset = offset;
      copy_array(part, all.with_geometry(region));
    }
    Tensor made(placed_on(all, place));
    Recorder* const recorder = Recorder::current();
    if (recorder != nullptr && !traced_parts_.empty()) record_parts(made, *recorder);
    for (const auto& [offset, part] : traced_parts_) {
      if (recorder != nullptr) break;
      is_size(part.get()) ? void(number_of(part.get(), nullptr))
                          : refuse_variable(unwrap(part.get()));
    }
    return made;
  }

 private:
  // A traced program holds the data as a constant. This records the writes that put the tensors
  // and symbolic sizes into it, so that a run uses their current values.
  void record_parts(const Tensor& made, Recorder& recorder) const {
    const NoGrad values_only;
    const Tensor flat = ops::reshape(made, {-1});
    for (const auto& [offset, part] : traced_parts_) {
      const int64_t count = is_size(part.get()) ? 1 : unwrap(part.get()).numel();
      const Tensor region = ops::_index(flat, {views::kSlice, offset, offset + count, 1});
      if (is_size(part.get())) {
        ops::fill_(region, trace_size_argument(part.get(), "value", program::kWhole));
        continue;
      }
      recorder.guard_shape(unwrap(part.get()));
      ops::copy_(region, ops::reshape(unwrap(part.get()), {-1}), true);
    }
  }

  std::optional<DType> common_dtype() const {
    if (arrays_.empty()) return std::nullopt;
    DType dtype = arrays_[0].second.dtype();
    for (const auto& [offset, part] : arrays_) dtype = promote_types(dtype, part.dtype());
    return kind_ > kind_of(dtype) ? default_dtype(kind_) : dtype;
  }

  // The first item at each depth sets the shape, and every later item must agree with it.
  void check_axis(size_t depth, int64_t size) {
    if (!has_shape_) {
      shape_.push_back(size);
      checked_numel(shape_);
    } else if (depth >= shape_.size() || shape_[depth] != size) {
      fail_ragged();
    }
  }

  void check_depth(size_t depth) {
    has_shape_ = true;
    if (depth != shape_.size()) fail_ragged();
  }

  [[noreturn]] void fail_ragged() const {
    fail<ValueError>("the nested lists are ragged: the first items give shape {}", shape_);
  }

  void add_array(Array part, size_t depth) {
    for (const int64_t size : part.shape()) check_axis(depth++, size);
    check_depth(depth);
    const size_t offset = numbers_.size();
    numbers_.resize(offset + part.numel(), Scalar(false));
    arrays_.emplace_back(offset, std::move(part));
  }

  void visit(PyObject* data, size_t depth) {
    if (is_plain_sequence(data)) {
      const Object items(PySequence_Tuple(data));
      const Py_ssize_t size = PyTuple_GET_SIZE(items.get());
      check_axis(depth, size);
      if (size == 0) check_depth(depth + 1);
      for (Py_ssize_t i = 0; i < size; ++i) visit(PyTuple_GET_ITEM(items.get(), i), depth + 1);
    } else if (is_tensor(data)) {
      needs_gradient_ = needs_gradient_ || should_record(unwrap(data));
      report_value_read(unwrap(data));
      traced_parts_.emplace_back(numbers_.size(), Object::share(data));
      add_array(to_global(unwrap(data)).array(), depth);
    } else if (is_size(data)) {
      traced_parts_.emplace_back(numbers_.size(), Object::share(data));
      visit(Object::share(data).attribute("_value").get(), depth);
    } else if (!PyFloat_CheckExact(data) && !PyLong_Check(data) &&
               (is_numpy_array(data) || is_numpy_scalar(data))) {
      Array part = copy_from_numpy(data, cast_to_);
      const bool is_number = cast_to_ && !is_numpy_array(data);
      if (is_number) check_fits(to_numbers(part)[0], *cast_to_);
      add_array(std::move(part), depth);
    } else if (const std::optional<Scalar> number = as_number(data)) {
      check_depth(depth);
      numbers_.push_back(*number);
      kind_ = std::max(kind_, number->kind());
    } else if (const Object offered = array_offered_by(data); offered.get() != nullptr) {
      add_array(copy_from_numpy(offered.get(), cast_to_), depth);
    } else {
      fail<TypeError>("the data must be numbers, arrays, tensors or lists of them, got {}",
                      describe(data));
    }
  }

  std::optional<DType> cast_to_;
  bool needs_gradient_ = false;
  Dims shape_;
  bool has_shape_ = false;
  Kind kind_ = Kind::Bool;
  std::vector<Scalar> numbers_;
  std::vector<std::pair<int64_t, Array>> arrays_;
  std::vector<std::pair<int64_t, Object>> traced_parts_;  // Tensors and symbolic sizes, by offset.
};

Tensor copy_of_tensor(const Tensor& x, std::optional<DType> wanted, std::optional<Place> place) {
  report_value_read(x);
  const DType dtype = wanted.value_or(x.dtype());
  if (Recorder* const recorder = Recorder::current()) {
    const Value home = !place || *place == x.place() ? "" : program::place_argument(*place);
    return recorder->perform(builtins::to_tensor, {x, dtype, home})[0].tensor;
  }
  refuse_variable(x);
  Tensor copy(clone(x.array(), dtype, place.value_or(x.place())));
  set_layout(copy, layout_of(x));
  return copy;
}

}  // namespace

Tensor copy_from_python(PyObject* data, std::optional<DType> dtype, std::optional<Place> place) {
  if (is_tensor(data)) return copy_of_tensor(unwrap(data), dtype, place);
  const Place home = place.value_or(default_place());
  if (!is_numpy_array(data)) {
    const bool is_plain =
        is_plain_sequence(data) || PyFloat_Check(data) || PyLong_Check(data) || is_size(data);
    if (const Object offered = is_plain ? Object() : array_offered_by(data); offered.get()) {
      return copy_from_python(offered.get(), dtype, place);
    }
    const Flattener flattener(data, dtype);
    if (is_float(dtype.value_or(DType::Float32)) && flattener.would_lose_gradient()) {
      fail<RuntimeError>(
          "a tensor in the list needs a gradient, which the copy would drop; use stack to pass "
          "it on, or detach() the tensor for its values alone");
    }
    return as_constant(flattener.build(dtype, home));
  }
  const Array array = copy_from_numpy(data);
  return as_constant(Tensor(placed_on(dense(array, dtype.value_or(array.dtype())), home)));
}

Tensor copy_index_from_python(PyObject* data, Place place) {
  if (is_numpy_array(data)) return Tensor(placed_on(copy_from_numpy(data, DType::Int64), place));
  const Flattener flattener(data, DType::Int64);
  const bool is_integer = flattener.is_empty() || flattener.kind() == Kind::Integer;
  return flattener.build(is_integer ? DType::Int64 : default_dtype(flattener.kind()), place);
}

Tensor stack_from_python(PyObject* data, DType dtype, Place place) {
  if (is_tensor(data)) return transfer_recorded(to_global(unwrap(data)), place, dtype);
  const Flattener flattener = [&] {
    const Suspension unseen;  // The values of a tensor with history are not used from here.
    return Flattener(data, dtype);
  }();
  if (!flattener.needs_gradient()) return flattener.build(dtype, place);
  const Object items(PySequence_Tuple(data));
  TensorList parts;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
    parts.push_back(stack_from_python(PyTuple_GET_ITEM(items.get(), i), dtype, place));
  }
  return ops::stack(parts, 0);
}

}  // namespace gs::python
