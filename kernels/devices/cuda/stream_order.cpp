// Only CUDA's driver API has events that span all streams. Its functions are looked up through the
// runtime, so that the back end still loads on a machine that has no driver.
#include "kernels/devices/cuda/stream_order.h"

#include <cuda.h>

#include "kernels/devices/cuda/event.h"
#include "runtime/base/message.h"

namespace gs::cuda {
namespace {

// CUDA 12.5 added the functions on a context's events.
constexpr unsigned kDriverApiVersion = 12050;

template <class... Params>
void call_driver(const char* name, std::type_identity_t<Params>... args) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, kDriverApiVersion, cudaEnableDefault),
        "cudaGetDriverEntryPointByVersion");
  if (function == nullptr) fail<RuntimeError>("the NVIDIA driver has no function {}", name);
  const CUresult status = reinterpret_cast<CUresult (*)(Params...)>(function)(args...);
  if (status != CUDA_SUCCESS) {
    fail<RuntimeError>("{} failed: the driver's error {}", name, static_cast<int>(status));
  }
}

// `cudaSetDevice` has made this the device's primary context, which all libraries share.
CUcontext current_context() {
  CUcontext context = nullptr;
  call_driver<CUcontext*>("cuCtxGetCurrent", &context);
  return context;
}

}  // namespace

void order_streams(StreamOrAll leader, StreamOrAll follower) {
  const Event reached;
  if (leader) {
    reached.record(*leader);
  } else {
    call_driver<CUcontext, CUevent>("cuCtxRecordEvent", current_context(), reached.get());
  }
  if (follower) {
    check(cudaStreamWaitEvent(*follower, reached.get(), 0), "cudaStreamWaitEvent");
  } else {
    call_driver<CUcontext, CUevent>("cuCtxWaitEvent", current_context(), reached.get());
  }
}

}  // namespace gs::cuda
