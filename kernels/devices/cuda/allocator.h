// The caching allocator of one GPU. Memory comes from a stream-ordered CUDA memory pool that keeps
// what is freed. Small blocks are cached in free lists of our own, because a call of the memory
// pool costs about as much as a small launch.
#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "kernels/devices/cuda/status.h"
#include "runtime/tensor/gpu.h"

namespace gs::cuda {

// A block may be released while kernels that use it are still queued, because its next user is
// queued after them on the same stream.
class Allocator {
 public:
  Allocator(int device, cudaStream_t stream);

  // Returns memory that is aligned to at least 16 bytes, or null for a size of zero. If the GPU is
  // full, it throws MemoryError and the live blocks stay as they were.
  void* allocate(size_t bytes);
  void release(void* block, size_t bytes) noexcept;

  gpu::MemoryStats stats();
  void reset_peak_allocated();
  void reset_peak_reserved();
  // Returns all cached memory to the driver. It waits for the stream.
  void empty_cache();

 private:
  size_t block_size(size_t bytes) const;
  void* from_pool(size_t size);
  void to_pool(void* block) noexcept;
  void drop_free_lists() noexcept;
  void trim();
  int64_t pool_attribute(cudaMemPoolAttr which) const;

  int device_;
  cudaStream_t stream_;
  cudaMemPool_t pool_ = nullptr;
  size_t capacity_ = 0;
  // GRADSMITH_CUDA_CACHE=0 clears this. Each tensor then gets a block of its exact size, which lets
  // memory checkers see overruns.
  bool is_caching_;

  std::mutex mutex_;
  std::unordered_map<size_t, std::vector<void*>> free_lists_;  // The key is the block size.
  size_t cached_bytes_ = 0;
  size_t allocated_ = 0;
  size_t peak_allocated_ = 0;
};

}  // namespace gs::cuda
