// How a device runs one of the jobs in kernels/scan/scan_math.h.
#pragma once

#include <variant>

#include "kernels/scan/scan_math.h"
#include "runtime/tensor/place.h"

namespace gs {

using LineJob =
    std::variant<math::Running<float>, math::Running<double>, math::Running<int64_t>,
                 math::RunningExtreme<float>, math::RunningExtreme<double>,
                 math::RunningExtreme<int64_t>, math::Search<double>, math::Search<int64_t>>;

// Calls `job(i)` for each i below `count`. One call touches about `cost` elements.
using LineKernel = void(const LineJob& job, int64_t count, int64_t cost, Place place);
inline constexpr const char* kLineKey = "lines";

}  // namespace gs
