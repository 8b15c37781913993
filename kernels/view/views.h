// The functions that a `view` key may call. Each maps a geometry to that of the view, and may
// give nullopt only for an input that is not contiguous.
#pragma once

#include <optional>

#include "runtime/tensor/shape.h"

namespace gs::views {

Geometry identity(const Geometry& x);
std::optional<Geometry> reshape(const Geometry& x, const Ints& shape);
std::optional<Geometry> flatten(const Geometry& x, int64_t start_axis, int64_t stop_axis);
std::optional<Geometry> contiguous(const Geometry& x);
Geometry transpose(const Geometry& x, const Ints& perm);
Geometry reverse_axes(const Geometry& x);
Geometry move_axes(const Geometry& x, const Ints& source, const Ints& destination);
Geometry expand(const Geometry& x, const Ints& shape);
Geometry squeeze(const Geometry& x, const std::optional<Ints>& axis);
Geometry unsqueeze(const Geometry& x, const Ints& axis);
Geometry flip(const Geometry& x, const Ints& axis);
// Without the two axes, and with their diagonal as the last.
Geometry diagonal(const Geometry& x, int64_t offset, int64_t axis1, int64_t axis2);
// Repeats the result of a reduction, with or without its axes kept, back to the input's shape.
Geometry expand_reduced(const Geometry& x, const Ints& shape, const std::optional<Ints>& axis);
// Any layout within a contiguous tensor, whose elements only a zero stride may repeat.
std::optional<Geometry> strided(const Geometry& x, const Ints& shape, const Ints& strides,
                                int64_t offset);

// A basic index is stored as written, as a list of tags, each followed by its numbers.
enum IndexTag : int64_t {
  kInteger = 0,  // The index.
  kSlice = 1,    // Start, stop and step. An open end is INT64_MIN or INT64_MAX.
  kNewAxis = 2,
  kEllipsis = 3,
};
Geometry index(const Geometry& x, const Ints& items);
// The same as a slice of Python's on each of these axes.
Geometry sliced(const Geometry& x, const Ints& axes, const Ints& starts, const Ints& ends,
                const Ints& steps);

}  // namespace gs::views
