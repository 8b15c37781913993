// Presents a tensor to a kernel that works along axes as dense [outer, length, inner] data.
#pragma once

#include "runtime/tensor/copy.h"

namespace gs {

class Fold {
 public:
  // The chosen axes become `length`. They are moved to the end, at the cost of a copy, unless
  // they are neighbours already and `rows` does not ask for inner == 1.
  Fold(const Dims& shape, AxisSet axes, bool rows);

  int64_t outer() const { return outer_; }
  int64_t length() const { return length_; }
  int64_t inner() const { return inner_; }

  // For arrays of the full shape.
  Array input(const Array& array, DType dtype) const { return dense(arranged(array), dtype); }
  Staged output(const Array& array, DType dtype) const { return {arranged(array), dtype}; }

 private:
  Array arranged(const Array& array) const;

  Ints order_;  // Empty if no axis moves.
  int64_t outer_ = 1;
  int64_t length_ = 1;
  int64_t inner_ = 1;
};

// The axes along which `shape` is repeated, if at all, when it is broadcast to `rank` axes.
AxisSet broadcast_axes(const Dims& shape, size_t rank);

}  // namespace gs
