// The length from which a sequential sum needs a float64 accumulator.
#pragma once

#include <cstdint>

namespace gs {

// A kernel that adds more terms than this into one element accumulates in float64. In float32 the
// rounding error grows with the number of terms, and a sum of ones stops growing at 2^24.
inline constexpr int64_t kMostFloat32Terms = 1 << 13;

}  // namespace gs
