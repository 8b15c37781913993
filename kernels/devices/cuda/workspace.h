// Scratch memory for one call of cuBLASLt or cuDNN.
#pragma once

#include "kernels/devices/cuda/device.h"

namespace gs::cuda {

// It comes from the device's allocator, so it may be dropped as soon as the call is queued.
class Workspace {
 public:
  Workspace(const Device& device, size_t bytes) {
    const Place place{DeviceKind::Cuda, static_cast<uint8_t>(device.index())};
    if (bytes > 0) storage_ = Storage::allocate(bytes + kAlignment, place);
  }

  // It is null for a size of zero.
  void* data() const {
    if (!storage_) return nullptr;
    return storage_->data() + -reinterpret_cast<uintptr_t>(storage_->data()) % kAlignment;
  }

 private:
  // cuBLASLt asks for this much, and cuDNN for less.
  static constexpr size_t kAlignment = 256;

  Ref<Storage> storage_;
};

}  // namespace gs::cuda
