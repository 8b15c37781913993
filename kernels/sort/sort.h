// The order in which sorts put values, and the binary search of `searchsorted`, for every device.
//
// sort_cpu.cpp and sort.cu compute the indices that sort an array, and sort.cpp has the kernel of
// `searchsorted`. The entries are under "Scans and sorting" in ops.yaml.
#pragma once

#include <bit>
#include <variant>

#include "runtime/tensor/element.h"
#include "runtime/tensor/place.h"

namespace gs {

namespace math {

// These map values to unsigned keys that have the same order. NaN comes last, and -0.0 equals 0.0.
GS_HOST_DEVICE inline uint64_t sort_key(int64_t value) {
  return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
}
GS_HOST_DEVICE inline uint64_t sort_key(double value) {
  if (value != value) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : value);
  return bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63;
}

// Finds where value i would be inserted in its sorted row: before any equal values, or after them
// if `right` is set.
template <class T>
struct Search {
  GS_HOST_DEVICE void operator()(int64_t i) const {
    const T* const row = sorted + i / per_row * length;
    const T value = values[i];
    // These are the comparisons of `sort_key`, in a form that compiles without branches.
    const auto comes_first = [&](T there) {
      return right ? (there <= value) | (value != value) : !(there >= value) & (there == there);
    };
    int64_t low = 0;
    for (int64_t left = length; left > 0; left /= 2) {
      low += (left - left / 2) & -int64_t{comes_first(row[low + left / 2])};
    }
    out[i] = low;
  }

  int64_t length;   // The elements in a sorted row.
  int64_t per_row;  // The number of values that are looked up in each row.
  bool right;
  const T* sorted;
  const T* values;
  int64_t* out;
};

}  // namespace math

using SearchJob = std::variant<math::Search<double>, math::Search<int64_t>>;

// Each device's kernel. It calls `job(i)` for each i below `count`. One call touches about `cost`
// elements.
using SearchKernel = void(const SearchJob& job, int64_t count, int64_t cost, Place place);
inline constexpr const char* kSearchKey = "search";

}  // namespace gs
