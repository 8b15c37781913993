// Asynchronous copies from the host to a GPU. A copy from pageable memory may make CUDA wait for
// the stream first, so the bytes are staged in a ring buffer of pinned memory.
#pragma once

#include <cstddef>
#include <deque>
#include <mutex>

#include "kernels/devices/cuda/event.h"

namespace gs::cuda {

class Uploader {
 public:
  // An upload blocks only if this many bytes are still in flight.
  static constexpr size_t kRingBytes = size_t{64} << 20;

  explicit Uploader(cudaStream_t stream) : stream_(stream) {}

  // Queues the copy. The stream's device must be current. The source may be reused on return.
  void upload(const std::byte* from, std::byte* to, size_t bytes);

 private:
  // A part of the ring, and the event at which its copy is done.
  struct Piece {
    size_t start = 0;
    Event sent;
  };

  // Returns the offset of `bytes` free bytes in the ring. It waits for older copies if it must.
  size_t make_room(size_t bytes);

  cudaStream_t stream_;
  std::mutex mutex_;
  std::byte* ring_ = nullptr;
  size_t next_ = 0;
  std::deque<Piece> in_flight_;  // The oldest comes first.
};

}  // namespace gs::cuda
