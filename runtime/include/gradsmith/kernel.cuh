// The API for the hand-written CUDA kernels of a registry that `load_ops` builds, beside kernel.h.
#pragma once

#include "gradsmith/kernel.h"
#include "kernels/devices/cuda/elements.cuh"

namespace gs::cuda {

using gs::cuda::Device;           // `Device::use(place)` selects a GPU, and gives it to `launch`.
using gs::cuda::launch;           // Starts a kernel with at least `count` threads.
using gs::cuda::thread_position;  // In a kernel, this thread's position among those.

using gs::cuda::Elements;     // Reads and writes the elements of a contiguous array of any dtype.
using gs::cuda::elements_of;  // Those of an array.
using gs::cuda::pointer;      // An array's device memory, as a pointer of a known type.

}  // namespace gs::cuda

namespace user::cuda {
using namespace ::gs::cuda;
}
