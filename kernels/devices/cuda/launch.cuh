// Launches CUDA kernels, and gives their threads a flat position and a way to report a fault.
#pragma once

#include <algorithm>

#include "kernels/devices/cuda/device.h"
#include "kernels/devices/cuda/indexer.h"

namespace gs::cuda {

inline constexpr int kWarp = 32;      // The threads in a warp.
inline constexpr int kThreads = 256;  // The most threads in any of our blocks.

GS_HOST_DEVICE constexpr int64_t divide_up(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

// Launches `blocks` blocks of `threads` threads on the device's stream. The device must be current,
// as it is after `Device::use`.
template <class... Params>
void launch_blocks(Device& device, int64_t blocks, int threads, void (*kernel)(Params...),
                   const std::type_identity_t<Params>&... args) {
  if (blocks == 0) return;
  // That many full blocks are over 5e11 threads, and no kernel of ours has more threads than
  // elements.
  if (blocks > INT32_MAX) fail_call(cudaErrorInvalidConfiguration, "a launch of over 2^31 blocks");
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(static_cast<unsigned>(threads));
  config.stream = device.stream();
  check(cudaLaunchKernelEx(&config, kernel, args...), "a kernel's launch");
  device.after_launch();
}

// Launches at least `count` threads, in whole warps. The kernel must skip the positions from
// `count` on.
template <class... Params>
void launch(Device& device, int64_t count, void (*kernel)(Params...),
            const std::type_identity_t<Params>&... args) {
  const int64_t threads = std::clamp<int64_t>(divide_up(count, kWarp) * kWarp, kWarp, kThreads);
  launch_blocks(device, divide_up(count, threads), static_cast<int>(threads), kernel, args...);
}

// Returns this thread's flat position in the grid.
__device__ inline int64_t thread_position() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

// Records a fault unless an earlier one is pending, and closes the update gate. The kernel goes on.
__device__ inline void report(const FaultSink& sink, Fault fault, int64_t value = 0,
                              int64_t size = 0, const char* rule = nullptr) {
  volatile FaultRecord* const record = sink.record;
  if (record->claimed != 0 || atomicCAS(&sink.record->claimed, 0U, 1U) != 0) return;
  record->value = value;
  record->size = size;
  record->rule = rule;
  record->site.op = sink.site.op;
  record->site.line = sink.site.line;
  *record->gate = 1;
  *record->any_fault = 1;
  __threadfence_system();
  record->fault = static_cast<unsigned>(fault);
}

// Checks the update gate. It returns false in an optimizer's kernel while a fault is pending.
__device__ inline bool may_write(const UpdateTicket& ticket) {
  if (ticket.gate == nullptr) return true;
  if (*ticket.gate != 0) return false;
  if (thread_position() == 0) *ticket.last_applied = ticket.number;
  return true;
}

}  // namespace gs::cuda
