// Turns the status of a CUDA call into an exception.
#pragma once

#include <cuda_runtime.h>

namespace gs::cuda {

// Throws MemoryError if the status says that memory ran out, and otherwise RuntimeError.
[[noreturn]] void fail_call(cudaError_t status, const char* call);

inline void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) [[unlikely]]
    fail_call(status, call);
}

// Logs a failure instead of throwing it. It is for destructors and other calls that free something.
void check_or_log(cudaError_t status, const char* call) noexcept;

}  // namespace gs::cuda
