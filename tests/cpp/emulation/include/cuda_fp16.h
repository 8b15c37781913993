// Stands in for CUDA's float16 conversions.
#pragma once

#include "runtime/tensor/element.h"

// NOLINTBEGIN(bugprone-reserved-identifier): they are CUDA's names.
inline gs::Float16 __ushort_as_half(uint16_t bits) { return {bits}; }
inline uint16_t __half_as_ushort(gs::Float16 value) { return value.bits; }
inline float __half2float(gs::Float16 value) { return value.widen(); }
// As the instruction does, it gives every NaN the same bits.
inline gs::Float16 __float2half_rn(float value) {
  return value == value ? gs::Float16::from(value) : gs::Float16{0x7FFF};
}
// NOLINTEND(bugprone-reserved-identifier)
