// Stands in for CUDA's bfloat16 conversions.
#pragma once

#include "runtime/tensor/element.h"

// NOLINTBEGIN(bugprone-reserved-identifier): they are CUDA's names.
inline uint16_t __bfloat16_as_ushort(gs::BFloat16 value) { return value.bits; }
// As the instruction does, it gives every NaN the same bits.
inline gs::BFloat16 __float2bfloat16_rn(float value) {
  return value == value ? gs::BFloat16::from(value) : gs::BFloat16{0x7FFF};
}
// NOLINTEND(bugprone-reserved-identifier)
