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

}  // namespace gs
