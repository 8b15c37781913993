// The formula language's built-in functions over metadata and attributes, for generated code.
#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "runtime/dispatch/op.h"
#include "runtime/dispatch/value.h"

namespace gs::formula {

// Returns the shape and dtype, which are all that a node keeps of a tensor whose values its
// gradient does not read. An absent optional input gives a shape with no axes.
Meta meta(const Tensor& tensor);
std::vector<Meta> meta(const TensorList& tensors);

inline const Dims& shape(const Tensor& tensor) { return tensor.shape(); }
inline const Dims& shape(const Meta& meta) { return meta.shape; }
inline DType dtype(const Tensor& tensor) { return tensor.dtype(); }
inline DType dtype(const Meta& meta) { return meta.dtype; }

int64_t numel(const auto& tensor) { return numel_of(shape(tensor)); }
int64_t ndim(const auto& tensor) { return static_cast<int64_t>(shape(tensor).size()); }
int64_t row_length(const auto& tensor) { return ndim(tensor) > 0 ? shape(tensor).back() : 1; }
int64_t len(const auto& list) { return static_cast<int64_t>(list.size()); }
DType compute_dtype(const auto& tensor) { return gs::compute_dtype(dtype(tensor)); }
bool is_float(const auto& tensor) { return gs::is_float(dtype(tensor)); }
int64_t axis_of(const auto& tensor, int64_t axis) {
  return static_cast<int64_t>(normalize_axis(axis, shape(tensor).size()));
}
// The tensor's shape, with size 1 on every axis that is not in `axes`.
Ints sizes_on(const auto& tensor, const Ints& axes) {
  Ints kept = shape(tensor);
  const AxisSet chosen = normalize_axes(axes, kept.size());
  for (size_t axis = 0; axis < kept.size(); ++axis) kept[axis] = chosen[axis] ? kept[axis] : 1;
  return kept;
}
double largest_finite(DType dtype);
double largest(const auto& tensor) { return largest_finite(dtype(tensor)); }
// Whether a data format, such as "NCHW" or "NHWC", has the channels last. Throws ValueError for an
// unknown one.
bool channels_last(std::string_view data_format);
// Truncates like Python's `int`. Throws ValueError for a number that int64 cannot hold.
int64_t truncated(double number);
inline bool is_bare(const Ints& ints) { return ints.is_bare(); }

// The place on which a composite op makes its constants: that of its first defined tensor.
inline Place place_of() { return default_place(); }
Place place_of(const TensorList& first, const auto&... rest);
Place place_of(const Tensor& first, const auto&... rest) {
  return first.defined() ? first.place() : place_of(rest...);
}
Place place_of(const TensorList& first, const auto&... rest) {
  return !first.empty() && first[0].defined() ? first[0].place() : place_of(rest...);
}

// The size along an axis of each tensor of a list.
Ints sizes(const auto& tensors, int64_t axis) {
  Ints result;
  for (const auto& each : tensors) result.push_back(shape(each)[normalize_axis(axis, ndim(each))]);
  return result;
}

// Python's indexing, slicing and joining of a list.
size_t position(int64_t index, size_t size);
template <class List>
auto item(const List& list, int64_t index) {
  return list[position(index, list.size())];
}
Ints slice(const Dims& list, int64_t start, int64_t stop);
Ints join(const Dims& first, const Dims& second);
TensorList join(const TensorList& first, const TensorList& second);

// `each` evaluates a list comprehension. Its length may come from the user, so `checked_count`
// limits it.
int64_t checked_count(int64_t count);
template <class List>
List each(int64_t count, const auto& item) {
  List list;
  for (int64_t i = 0, end = checked_count(count); i < end; ++i) list.push_back(item(i));
  return list;
}

// Throws the ValueError of a failed `assert`, with the arguments of `op` that it depends on. It
// leaves them out if another op called `op`, since they are then not the user's arguments.
[[noreturn]] void fail_assert(const OpInfo& op, const char* text,
                              std::initializer_list<std::pair<const char*, Value>> received);

}  // namespace gs::formula
