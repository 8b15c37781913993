#include "runtime/python/from_python.h"

#include <algorithm>
#include <vector>

#include "runtime/autograd/engine_ops.h"
#include "runtime/autograd/history.h"
#include "runtime/core/copy.h"
#include "runtime/core/message.h"
#include "runtime/core/numbers.h"
#include "runtime/python/errors.h"
#include "runtime/python/library_ops.h"
#include "runtime/python/numpy.h"
#include "runtime/python/tensor_object.h"
#include "runtime/python/values.h"

namespace gs::python {
namespace {

// Flattens nested data. Each array in it stands for a run of placeholders among the numbers.
class Collector {
 public:
  Collector(PyObject* data, bool widens) : widens_(widens) { visit(data, 0); }

  bool needs_gradient() const { return needs_gradient_; }

  Array build(std::optional<DType> wanted) const {
    Array whole = from_numbers(numbers_, shape_, wanted ? wanted : common_dtype());
    for (const auto& [offset, part] : arrays_) {
      Geometry region = Geometry::contiguous(part.shape());
      region.offset = offset;
      copy_array(part, whole.with_geometry(std::move(region)));
    }
    return whole;
  }

 private:
  std::optional<DType> common_dtype() const {
    if (arrays_.empty()) return std::nullopt;
    DType dtype = arrays_[0].second.dtype();
    for (const auto& [offset, part] : arrays_) dtype = promote_types(dtype, part.dtype());
    return kind_ > kind_of(dtype) ? default_dtype(kind_) : dtype;
  }

  // The first path down the data sets the shape, and the others must repeat it.
  void meet_axis(size_t depth, int64_t size) {
    if (!has_shape_) {
      shape_.push_back(size);
      checked_numel(shape_);
    } else if (depth >= shape_.size() || shape_[depth] != size) {
      fail_ragged();
    }
  }

  void meet_end(size_t depth) {
    has_shape_ = true;
    if (depth != shape_.size()) fail_ragged();
  }

  [[noreturn]] void fail_ragged() const {
    fail<ValueError>("the nested lists are ragged: the first items give shape {}", shape_);
  }

  void add_array(Array part, size_t depth) {
    for (const int64_t size : part.shape()) meet_axis(depth++, size);
    meet_end(depth);
    const size_t offset = numbers_.size();
    numbers_.resize(offset + part.numel(), Scalar(false));
    arrays_.emplace_back(offset, std::move(part));
  }

  void visit(PyObject* data, size_t depth) {
    if (is_plain_sequence(data)) {
      const Object items(PySequence_Tuple(data));
      const Py_ssize_t size = PyTuple_GET_SIZE(items.get());
      meet_axis(depth, size);
      if (size == 0) meet_end(depth + 1);
      for (Py_ssize_t i = 0; i < size; ++i) visit(PyTuple_GET_ITEM(items.get(), i), depth + 1);
    } else if (is_tensor(data)) {
      needs_gradient_ = needs_gradient_ || should_record(unwrap(data));
      add_array(unwrap(data).array(), depth);
    } else if (!PyFloat_CheckExact(data) && !PyLong_Check(data) &&
               (is_numpy_array(data) || is_numpy_scalar(data))) {
      add_array(copy_from_numpy(data, widens_), depth);
    } else if (const std::optional<Scalar> number = as_number(data)) {
      meet_end(depth);
      numbers_.push_back(*number);
      kind_ = std::max(kind_, number->kind());
    } else {
      fail<TypeError>("the data must be numbers, arrays, tensors or lists of them, got {}",
                      describe(data));
    }
  }

  bool widens_;
  bool needs_gradient_ = false;
  Dims shape_;
  bool has_shape_ = false;
  Kind kind_ = Kind::Bool;
  std::vector<Scalar> numbers_;
  std::vector<std::pair<int64_t, Array>> arrays_;
};

}  // namespace

Array copy_from_python(PyObject* data, std::optional<DType> dtype, bool widens) {
  if (is_tensor(data)) {
    const Array source = unwrap(data).array();
    return clone(source, dtype.value_or(source.dtype()));
  }
  if (!is_numpy_array(data)) return Collector(data, widens).build(dtype);
  const Array array = copy_from_numpy(data, widens);
  return dtype && *dtype != array.dtype() ? clone(array, *dtype) : array;
}

Tensor stack_from_python(PyObject* data, DType dtype) {
  if (is_tensor(data)) {
    return unwrap(data).dtype() == dtype ? unwrap(data) : ops::cast(unwrap(data), dtype);
  }
  const Collector collector(data, true);
  if (!collector.needs_gradient()) return Tensor(collector.build(dtype));
  const Object items(PySequence_Tuple(data));
  TensorList parts;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
    parts.push_back(stack_from_python(PyTuple_GET_ITEM(items.get(), i), dtype));
  }
  return ops::stack(parts, 0);
}

}  // namespace gs::python
