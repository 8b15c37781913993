// For the hand-written CUDA kernels of a registry that `load_ops` builds.
#pragma once

#include "gradsmith/kernel.h"
#include "kernels/devices/cuda/elements.cuh"

namespace user::cuda {
using namespace ::gs::cuda;
}
