// The kernel that each device has for running the scans of scan_math.h.
#pragma once

#include <variant>

#include "kernels/scan/scan_math.h"
#include "runtime/tensor/place.h"

namespace gs {

using ScanJob = std::variant<math::Running<float>, math::Running<double>, math::Running<int64_t>,
                             math::RunningExtreme<float>, math::RunningExtreme<double>,
                             math::RunningExtreme<int64_t>>;

// Calls `job(i)` for each i below `count`. One call touches about `cost` elements.
using ScanKernel = void(const ScanJob& job, int64_t count, int64_t cost, Place place);
inline constexpr const char* kScanKey = "scan";

}  // namespace gs
