// Shapes, axes and strided layouts.
#pragma once

#include <algorithm>
#include <bitset>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/base/small_vector.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/place.h"

namespace gs {

inline constexpr size_t kMaxRank = 16;

using Dims = SmallVector<int64_t, 5>;

// An `int[]` argument. It remembers whether the caller gave a bare integer instead of a list.
class Ints : public Dims {
 public:
  Ints() = default;
  Ints(std::initializer_list<int64_t> items) : Dims(items) {}
  Ints(const Dims& items) : Dims(items) {}
  template <std::integral T>
  Ints(T item) : Dims{static_cast<int64_t>(item)}, bare_(true) {}

  bool is_bare() const { return bare_; }

 private:
  bool bare_ = false;
};

using Floats = SmallVector<double, 3>;

// The padding of a convolution or a pool. It is one amount, one for each axis, two for each axis,
// or a word. "VALID" means 0, and "SAME" pads so that the output has size ceil(input / stride).
class Padding {
 public:
  Padding(const Ints& amounts) : amounts_(amounts) {}
  Padding(std::initializer_list<int64_t> amounts) : amounts_(amounts) {}
  template <std::integral T>
  Padding(T amount) : amounts_(amount) {}
  // Takes "SAME" or "VALID", in upper or lower case.
  explicit Padding(std::string_view word);
  template <size_t N>
  Padding(const char (&word)[N]) : Padding(std::string_view(word)) {}  // NOLINT(*-c-arrays)

  bool is_same() const { return same_; }
  const Ints& amounts() const { return amounts_; }

 private:
  Ints amounts_ = 0;
  bool same_ = false;
};

// A closed interval of offsets. The default one is empty.
struct Extent {
  int64_t low = INT64_MAX;
  int64_t high = INT64_MIN;

  bool intersects(const Extent& other) const {
    return std::max(low, other.low) <= std::min(high, other.high);
  }
  // The smallest interval that contains both.
  Extent with(const Extent& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

// Where the elements of a tensor lie in its storage, counted in elements.
struct Geometry {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  static Geometry contiguous(const Dims& shape);
  bool is_contiguous() const;
  // The interval from the lowest element's offset to the highest's.
  Extent extent() const;
  // Whether two indices may address one element. It is true unless the strides prove otherwise.
  bool may_overlap_itself() const;
  // Whether the two geometries share an element. The answer is exact, except that it is true if a
  // search of a few thousand steps cannot decide.
  bool may_overlap(const Geometry& other) const;
  bool operator==(const Geometry&) const = default;
};

// What a shape rule returns: the shape and dtype of a result.
struct Meta {
  Dims shape;
  DType dtype;
};

// What a shape rule returns for a result whose axes lie in memory in this order, the outermost
// first. With no order it is contiguous.
struct Ordered : Meta {
  Dims order;
};

// What a shape rule returns for an op that writes to a part of its target. `writes_any` is false if
// that part is empty.
struct Update : Meta {
  bool writes_any;
};

// What a shape rule returns for an op that accepts inputs on different places. The result goes on
// `place`.
struct Crossing : Meta {
  Place place;
};

std::string to_string(const Dims& dims);

// Returns the number of elements. Throws ValueError for a negative size, too many axes, or a count
// that overflows.
int64_t checked_numel(const Dims& shape);

inline int64_t numel_of(const Dims& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

Dims broadcast_shapes(const Dims& a, const Dims& b);
bool broadcasts_to(const Dims& from, const Dims& to);

// Returns the axis as an index from 0, or throws IndexError. A negative axis counts from the end. A
// 0-d tensor accepts the axes 0 and -1.
size_t normalize_axis(int64_t axis, size_t rank);

using AxisSet = std::bitset<kMaxRank>;
// Returns the set of those axes, or of all axes for nullopt. Throws for an axis that is out of
// range or repeated.
AxisSet normalize_axes(const std::optional<Ints>& axes, size_t rank);

}  // namespace gs
