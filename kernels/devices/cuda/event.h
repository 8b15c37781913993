// An owning wrapper of a CUDA event, which marks a point in a stream.
#pragma once

#include "kernels/devices/cuda/status.h"

namespace gs::cuda {

// An event belongs to the device that is current when it is made. It may be destroyed before the
// stream has reached it.
class Event {
 public:
  Event() {
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { check_or_log(cudaEventDestroy(event_), "cudaEventDestroy"); }

  cudaEvent_t get() const { return event_; }
  void record(cudaStream_t stream) const {
    check(cudaEventRecord(event_, stream), "cudaEventRecord");
  }
  void wait() const { check(cudaEventSynchronize(event_), "cudaEventSynchronize"); }
  bool is_reached() const {
    const cudaError_t status = cudaEventQuery(event_);
    if (status != cudaErrorNotReady) return check(status, "cudaEventQuery"), true;
    static_cast<void>(cudaGetLastError());
    return false;
  }

 private:
  cudaEvent_t event_ = nullptr;
};

}  // namespace gs::cuda
