// Turns the status of a CUDA call into an exception.
#pragma once

#include <cuda_runtime.h>

namespace gs::cuda {

// MemoryError if memory ran out, and else RuntimeError.
[[noreturn]] void fail_call(cudaError_t status, const char* call);

inline void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) [[unlikely]]
    fail_call(status, call);
}

// For a call that frees something, and so must not throw. It logs a failure.
void check_quietly(cudaError_t status, const char* call) noexcept;

}  // namespace gs::cuda
