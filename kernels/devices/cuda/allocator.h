// One GPU's memory. It comes from a stream-ordered CUDA pool that keeps what is freed. Small blocks
// stay in lists of our own, because a call of the pool costs about as much as a small launch.
#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "kernels/devices/cuda/status.h"
#include "runtime/tensor/gpu.h"

namespace gs::cuda {

// A block may be released while kernels that use it are queued: its next user is queued after them.
class Allocator {
 public:
  Allocator(int device, cudaStream_t stream);

  // Null for no bytes, and else aligned to 16 at least. Throws MemoryError and changes nothing.
  void* allocate(size_t bytes);
  void release(void* block, size_t bytes) noexcept;

  gpu::MemoryStats stats();
  void reset_peak_allocated();
  void reset_peak_reserved();
  // Waits for the stream.
  void empty_cache();

 private:
  size_t block_size(size_t bytes) const;
  void* from_pool(size_t size);
  void to_pool(void* block) noexcept;
  void drop_lists() noexcept;
  void trim();
  int64_t pool_figure(cudaMemPoolAttr which) const;

  int device_;
  cudaStream_t stream_;
  cudaMemPool_t pool_ = nullptr;
  size_t capacity_ = 0;
  // GRADSMITH_CUDA_CACHE=0 gives each tensor a block of its exact size, for memory checkers.
  bool keeps_lists_;

  std::mutex mutex_;
  std::unordered_map<size_t, std::vector<void*>> lists_;  // By block size.
  size_t listed_ = 0;
  size_t allocated_ = 0;
  size_t peak_allocated_ = 0;
};

}  // namespace gs::cuda
