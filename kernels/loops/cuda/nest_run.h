// The host's side of a loop nest on CUDA. All ops share this code, so it is compiled only once.
#pragma once

#include "kernels/devices/cuda/device.h"
#include "kernels/loops/cuda/nest_program.h"
#include "runtime/dispatch/nest.h"

namespace gs::cuda {

// The kernels of one nest.
struct NestKernels {
  using Kernel = void (*)(NestArguments);

  Kernel for_float32;
  Kernel for_float64;
  // The module of a user's ops has its own copy of the CUDA runtime, which alone knows its kernels.
  void (*launch)(Device& device, int64_t blocks, int threads, Kernel kernel, const NestArguments&);
};

void run_nest(const NestTask& task, const nest::Schedule& schedule, const NestKernels& kernels);
// Runs a task that has `sums` set, with the kernels of a nest whose one stage is its functor.
void run_nest(const ElementwiseTask& task, const NestKernels& kernels);

// The kernels for any schedule that has only `Copy` stages and no scratch slot.
NestKernels copying_kernels();

}  // namespace gs::cuda
