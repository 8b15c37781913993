// Stands in for the types of CUDA's driver API. Its functions are looked up through the runtime.
#pragma once

#include <cuda_runtime.h>

enum CUresult { CUDA_SUCCESS, CUDA_ERROR_UNKNOWN };
// A device's memory stands for its context.
using CUcontext = emulation::Memory*;
using CUevent = cudaEvent_t;
