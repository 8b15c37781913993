// A fast copy between two arrays that are contiguous along different axes, such as a transpose.
#pragma once

#include "runtime/tensor/array.h"

namespace gs::cpu {

// Copies and returns true if the arrays are of that kind, and have one shape. Otherwise it
// returns false and does nothing.
bool copy_by_transposing(const Array& from, const Array& to);

// The 2-D transpose that the instruction set's module supplies. Strides are in elements.
using TransposeKernel = void(int64_t item_size, const std::byte* from, int64_t from_stride,
                             int64_t rows, int64_t columns, std::byte* to, int64_t to_stride);
inline constexpr const char* kTransposeKey = "cpu::transpose";

}  // namespace gs::cpu
