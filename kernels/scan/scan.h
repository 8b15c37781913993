// The interface between the scans (cumulative sums and the like) and the devices.
//
// scan.cpp has the ops' kernels, which choose one of the functors of scan_math.h. scan_cpu.cpp and
// scan.cu run a functor on every line, and also have the linear recurrence. The entries are under
// "Scans and sorting" in ops.yaml, and `_linear_recurrence` is under "Reductions".
#pragma once

#include <variant>

#include "kernels/scan/scan_math.h"
#include "runtime/tensor/place.h"

namespace gs {

using ScanJob =
    std::variant<math::Cumulative<float>, math::Cumulative<double>, math::Cumulative<int64_t>,
                 math::CumulativeArgExtreme<float>, math::CumulativeArgExtreme<double>,
                 math::CumulativeArgExtreme<int64_t>>;

// Each device's kernel. It scans the first `count` lines, each of which has about `cost` elements.
using ScanKernel = void(const ScanJob& job, int64_t count, int64_t cost, Place place);
inline constexpr const char* kScanKey = "scan";

}  // namespace gs
