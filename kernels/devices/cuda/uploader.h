// Copies from the host without waiting. From pageable memory, CUDA may first wait for the stream,
// so the bytes go through a ring of pinned memory.
#pragma once

#include <cstddef>
#include <deque>
#include <mutex>

#include "kernels/devices/cuda/event.h"

namespace gs::cuda {

class Uploader {
 public:
  // An upload waits only while this much is still on its way.
  static constexpr size_t kRingBytes = size_t{64} << 20;

  explicit Uploader(cudaStream_t stream) : stream_(stream) {}

  // The stream's device must be current. The source is free again on return.
  void upload(const std::byte* from, std::byte* to, size_t bytes);

 private:
  struct Piece {
    size_t start = 0;
    Event sent;
  };

  size_t make_room(size_t bytes);

  cudaStream_t stream_;
  std::mutex mutex_;
  std::byte* ring_ = nullptr;
  size_t next_ = 0;
  std::deque<Piece> on_their_way_;  // Oldest first.
};

}  // namespace gs::cuda
