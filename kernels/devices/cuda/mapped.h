// A value in mapped, pinned host memory, which the host and every GPU can read and write.
#pragma once

#include <new>

#include "kernels/devices/cuda/status.h"

namespace gs::cuda {

// The value starts as zero and is never freed. All GPUs see it at the same address.
template <class T>
class Mapped {
 public:
  Mapped() {
    void* host = nullptr;
    void* device = nullptr;
    check(cudaHostAlloc(&host, sizeof(T), cudaHostAllocMapped | cudaHostAllocPortable),
          "cudaHostAlloc");
    check(cudaHostGetDevicePointer(&device, host, 0), "cudaHostGetDevicePointer");
    host_ = ::new (host) T{};
    device_ = static_cast<T*>(device);
  }

  T* on_host() const { return host_; }
  T* on_device() const { return device_; }

 private:
  T* host_ = nullptr;
  T* device_ = nullptr;
};

}  // namespace gs::cuda
