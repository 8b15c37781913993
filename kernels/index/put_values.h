// Prepares the values that a scatter writes, for every device.
#pragma once

#include "kernels/index/selection.h"
#include "runtime/tensor/copy.h"

namespace gs {

// The values, converted to `dtype`. They are either a single element, or a contiguous array with
// the selection's shape.
struct PutValues {
  PutValues(const Array& value, const Dims& selection, DType dtype)
      : step(value.numel() == 1 ? 0 : 1) {
    shapes::expect_same_masks(broadcasts_to(value.shape(), selection));
    if (step == 0 || value.numel() == numel_of(selection)) {
      array = dense(value, dtype);
    } else {
      array = Array(selection, dtype, value.place());
      copy_array(value, array);
    }
  }

  Array array;
  int64_t step;  // The stride through `array`: 0 for a single element, and otherwise 1.
};

}  // namespace gs
