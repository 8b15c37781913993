// What a convolution needs of a device.
#pragma once

#include "kernels/math/windows.h"
#include "runtime/tensor/array.h"

namespace gs {

// Between planes of shape [samples, channels, ...] and columns that hold, for each channel and tap,
// what that tap reads in each window of each sample. Both are contiguous, of one float compute
// dtype, and neither is empty. One kernel writes the columns, and the other adds them to the
// planes.
using ColumnKernel = void(const Array& planes, const math::Windows& windows, const Array& columns);
inline constexpr const char* kToColumnsKey = "to_columns";
inline constexpr const char* kFromColumnsKey = "from_columns";

// The batched matrix product plus a bias, which may be the result itself.
using ProductKernel = void(const Array& x, const Array& y, const Array& bias, bool transpose_x,
                           bool transpose_y, const Array& out);
inline constexpr const char* kProductKey = "product";

// A factor with size 1 along the expanded axes of its batch, so that converting it copies each
// matrix once. The product broadcasts it again.
inline Array without_repeated_matrices(const Array& factor) {
  Geometry distinct = factor.geometry();
  for (size_t axis = 0; axis + 2 < factor.ndim(); ++axis) {
    if (distinct.strides[axis] == 0 && distinct.shape[axis] > 1) distinct.shape[axis] = 1;
  }
  return factor.with_geometry(distinct);
}

}  // namespace gs
