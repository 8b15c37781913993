// The exceptions and log messages for CUDA calls that fail.
#include "kernels/devices/cuda/status.h"

#include "runtime/base/log.h"
#include "runtime/base/message.h"

namespace gs::cuda {
namespace {

// Describes the error, and clears CUDA's last error, which CUB would otherwise report as its own.
std::string take_error(cudaError_t status, const char* call) {
  static_cast<void>(cudaGetLastError());
  return message("{} failed: {} ({})", call, cudaGetErrorString(status), cudaGetErrorName(status));
}

}  // namespace

void fail_call(cudaError_t status, const char* call) {
  const std::string text = take_error(status, call);
  if (status == cudaErrorMemoryAllocation) throw MemoryError(text);
  if (status == cudaErrorNoKernelImageForDevice) {
    fail<RuntimeError>("{}; build again with this GPU's architecture in -Dgpu_archs", text);
  }
  throw RuntimeError(text);
}

void check_or_log(cudaError_t status, const char* call) noexcept try {
  // At exit the CUDA runtime may be unloaded before the last tensors are freed.
  if (status != cudaSuccess && status != cudaErrorCudartUnloading)
    log::warn(take_error(status, call));
} catch (const std::bad_alloc&) {
  static_cast<void>(cudaGetLastError());
}

}  // namespace gs::cuda
