// When a kernel that adds term by term needs more than float32.
#pragma once

#include <cstdint>

namespace gs {

// More terms than this for one element are added in float64. In float32 the error would grow with
// their number, until at 2^24 of them the sum stopped growing.
inline constexpr int64_t kMostFloat32Terms = 1 << 13;

}  // namespace gs
