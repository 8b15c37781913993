// The ring buffer of pinned memory through which uploads go.
#include "kernels/devices/cuda/uploader.h"

#include <algorithm>
#include <cstring>

namespace gs::cuda {
namespace {

// A large upload is cut into pieces, so that one is in flight while the next is copied to the ring.
constexpr size_t kPieceBytes = size_t{4} << 20;
constexpr size_t kAlignment = 256;

}  // namespace

size_t Uploader::make_room(size_t bytes) {
  while (!in_flight_.empty() && in_flight_.front().sent.is_reached()) {
    in_flight_.pop_front();
  }
  for (; !in_flight_.empty(); in_flight_.pop_front()) {
    // The part in use runs from the oldest piece to `next_`, and may wrap around the end of the
    // ring.
    const size_t oldest = in_flight_.front().start;
    if (next_ + bytes <= (oldest < next_ ? kRingBytes : oldest)) return next_;
    if (oldest < next_ && bytes <= oldest) return 0;
    in_flight_.front().sent.wait();
  }
  return 0;
}

void Uploader::upload(const std::byte* from, std::byte* to, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (ring_ == nullptr) {
    void* pinned = nullptr;
    check(cudaHostAlloc(&pinned, kRingBytes, cudaHostAllocDefault), "cudaHostAlloc");
    ring_ = static_cast<std::byte*>(pinned);
  }
  for (size_t done = 0; done < bytes; done += kPieceBytes) {
    const size_t size = std::min(kPieceBytes, bytes - done);
    const size_t room = (size + kAlignment - 1) & -kAlignment;
    const size_t start = make_room(room);
    Piece& piece = in_flight_.emplace_back();
    piece.start = start;
    next_ = start + room;
    std::memcpy(ring_ + start, from + done, size);
    check(cudaMemcpyAsync(to + done, ring_ + start, size, cudaMemcpyHostToDevice, stream_),
          "cudaMemcpyAsync");
    piece.sent.record(stream_);
  }
}

}  // namespace gs::cuda
