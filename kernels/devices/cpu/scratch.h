// Temporary memory for a CPU kernel.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/base/allocator.h"

namespace gs::cpu {

// An uninitialised buffer that is aligned for any SIMD vector. Up to 16 KiB lie on the stack.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count)
      : bytes_(count * sizeof(T)),
        data_(bytes_ <= sizeof on_stack_ ? on_stack_.data()
                                         : static_cast<T*>(host_memory::allocate(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != on_stack_.data()) host_memory::release(data_, bytes_);
  }

  T* data() const { return data_; }

 private:
  alignas(64) std::array<T, 16384 / sizeof(T)> on_stack_;
  size_t bytes_;
  T* data_;
};

}  // namespace gs::cpu
