// The order that sorts use, and the binary search that each device runs for `searchsorted`.
#pragma once

#include <bit>
#include <variant>

#include "runtime/tensor/element.h"
#include "runtime/tensor/place.h"

namespace gs {

namespace math {

// Unsigned numbers in the order of the values. NaN comes last, and the two zeros are equal.
GS_HOST_DEVICE inline uint64_t sort_key(int64_t value) {
  return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
}
GS_HOST_DEVICE inline uint64_t sort_key(double value) {
  if (value != value) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : value);
  return bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63;
}

// Where value i would go in its sorted row: before its equals, or to their `right`.
template <class T>
struct Search {
  GS_HOST_DEVICE void operator()(int64_t i) const {
    const T* const row = sorted + i / per_row * length;
    const uint64_t key = sort_key(values[i]);
    int64_t low = 0;
    for (int64_t high = length; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const uint64_t there = sort_key(row[middle]);
      if (there < key || (right && there == key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    out[i] = low;
  }

  int64_t length;
  int64_t per_row;
  bool right;
  const T* sorted;
  const T* values;
  int64_t* out;
};

}  // namespace math

using SearchJob = std::variant<math::Search<double>, math::Search<int64_t>>;

// Calls `job(i)` for each i below `count`. One call touches about `cost` elements.
using SearchKernel = void(const SearchJob& job, int64_t count, int64_t cost, Place place);
inline constexpr const char* kSearchKey = "search";

}  // namespace gs
