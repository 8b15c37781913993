// The formula language's built-in functions over metadata and attributes, for generated code.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/base/error.h"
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
// Whether a matrix is stored column by column. A node keeps no strides of a tensor that it does not
// save, so this may only choose between ways to compute the same values.
inline bool is_transposed(const Tensor& tensor) {
  return tensor.ndim() == 2 && !tensor.is_contiguous() && tensor.strides()[0] == 1;
}
inline bool is_transposed(const Meta& /*meta*/) { return false; }
// Whether a tensor is on a GPU. The same limit holds, since a node keeps no place either.
inline bool is_cuda(const Tensor& tensor) { return !tensor.place().is_cpu(); }
inline bool is_cuda(const Meta& /*meta*/) { return false; }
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
inline TensorList join(TensorList&& first, const TensorList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return std::move(first);
}
inline Floats join(Floats first, const Floats& second) {
  first.append(second.begin(), second.end());
  return first;
}

// The length of Python's `range(start, stop, step)`. Throws ValueError if the step is 0.
inline int64_t range_length(int64_t start, int64_t stop, int64_t step) {
  if (step == 0) throw ValueError("the step of a range or a slice cannot be 0");
  if (step > 0 ? start >= stop : start <= stop) return 0;
  // The distance between two int64 values may not fit in one.
  const auto distance =
      static_cast<uint64_t>(std::max(start, stop)) - static_cast<uint64_t>(std::min(start, stop));
  const auto stride = step > 0 ? static_cast<uint64_t>(step) : 0 - static_cast<uint64_t>(step);
  return static_cast<int64_t>(std::min<uint64_t>((distance - 1) / stride + 1, INT64_MAX));
}

// `list[start:stop:step]`. An open end is the furthest integer on its side.
template <class List>
List strided(const auto& list, int64_t start, int64_t stop, int64_t step) {
  const int64_t size = len(list);
  const int64_t lowest = step < 0 ? -1 : 0;
  const auto bound = [&](int64_t at) {
    return std::clamp(at < 0 ? at + size : at, lowest, lowest + size);
  };
  List result;
  for (int64_t i = 0, count = range_length(bound(start), bound(stop), step); i < count; ++i) {
    result.push_back(list[static_cast<size_t>(bound(start) + i * step)]);
  }
  return result;
}

// A copy of the list, after `list[index] = item`.
template <class List>
List replaced(const auto& list, int64_t index, const auto& item) {
  List result = strided<List>(list, 0, INT64_MAX, 1);
  result[position(index, result.size())] = item;
  return result;
}

inline bool contains(const Dims& list, int64_t item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

// Python's `sum` and `math.prod` of a list. On ints they throw ValueError if int64 overflows.
inline int64_t total(const Dims& list) {
  int64_t result = 0;
  for (const int64_t item : list) {
    if (__builtin_add_overflow(result, item, &result)) throw ValueError("a sum overflows int64");
  }
  return result;
}
inline int64_t product(const Dims& list) {
  int64_t result = 1;
  for (const int64_t item : list) {
    if (__builtin_mul_overflow(result, item, &result)) {
      throw ValueError("a product overflows int64");
    }
  }
  return result;
}
inline double total(const Floats& list) {
  double result = 0;
  for (const double item : list) result += item;
  return result;
}
inline double product(const Floats& list) {
  double result = 1;
  for (const double item : list) result *= item;
  return result;
}

// The integers from 0 up to a count, for a range-based `for`. It is its own iterator.
class Range {
 public:
  explicit Range(int64_t count) : count_(count) {}
  Range begin() const { return *this; }
  int64_t end() const { return count_; }
  int64_t operator*() const { return position_; }
  void operator++() { ++position_; }
  bool operator!=(int64_t end) const { return position_ < end; }

 private:
  int64_t count_;
  int64_t position_ = 0;
};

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
