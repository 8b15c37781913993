#include "kernels/devices/cuda/status.h"

#include "runtime/base/log.h"
#include "runtime/base/message.h"

namespace gs::cuda {
namespace {

// CUB reports an error that an earlier call has left behind as its own, so this clears it.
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

void check_quietly(cudaError_t status, const char* call) noexcept try {
  // At exit the runtime may go before the last tensors do.
  if (status != cudaSuccess && status != cudaErrorCudartUnloading)
    log::warn(take_error(status, call));
} catch (const std::bad_alloc&) {
  static_cast<void>(cudaGetLastError());
}

}  // namespace gs::cuda
