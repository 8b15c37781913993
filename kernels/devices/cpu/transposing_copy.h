// Copies between arrays whose neighbouring elements lie along different axes.
#pragma once

#include "runtime/tensor/array.h"

namespace gs::cpu {

// False, with nothing done, if the arrays are not of that kind.
bool copy_by_transposing(const Array& from, const Array& to);

// Supplied by the instruction set's module, for elements of 4 or 8 bytes. Strides are in elements.
using TransposeKernel = void(int64_t item_size, const std::byte* from, int64_t from_stride,
                             int64_t rows, int64_t columns, std::byte* to, int64_t to_stride);
inline constexpr const char* kTransposeKey = "cpu::transpose";

}  // namespace gs::cpu
