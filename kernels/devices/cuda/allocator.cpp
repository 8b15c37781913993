// A GPU's caching allocator: free lists in front of a CUDA memory pool.
#include "kernels/devices/cuda/allocator.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <string_view>

#include "runtime/base/message.h"

namespace gs::cuda {
namespace {

constexpr size_t kSmallestBlock = 512;
constexpr size_t kLargestCached = size_t{8} << 20;
constexpr size_t kCacheLimit = size_t{256} << 20;

bool is_cache_on() {
  const char* setting = std::getenv("GRADSMITH_CUDA_CACHE");
  return setting == nullptr || std::string_view(setting) != "0";
}

}  // namespace

Allocator::Allocator(int device, cudaStream_t stream)
    : device_(device), stream_(stream), is_caching_(is_cache_on()) {
  int has_pools = 0;
  check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device),
        "cudaDeviceGetAttribute");
  if (has_pools == 0) fail<RuntimeError>("GPU {} has no stream-ordered memory pools", device);
  size_t unused = 0;
  check(cudaMemGetInfo(&unused, &capacity_), "cudaMemGetInfo");

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  check(cudaMemPoolCreate(&pool_, &properties), "cudaMemPoolCreate");
  // Otherwise each synchronization would return the pool's free memory to the driver.
  uint64_t kept = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept),
        "cudaMemPoolSetAttribute");
}

// Rounds up to one of eight sizes per power of two, so that a cached block wastes at most an
// eighth.
size_t Allocator::block_size(size_t bytes) const {
  if (!is_caching_ || bytes > kLargestCached) return bytes;
  const size_t step = std::max(kSmallestBlock, std::bit_floor(bytes) / 8);
  return (bytes + step - 1) & -step;
}

void* Allocator::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  const size_t size = block_size(bytes);
  const std::lock_guard lock(mutex_);
  void* block = nullptr;
  if (const auto list = free_lists_.find(size);
      list != free_lists_.end() && !list->second.empty()) {
    block = list->second.back();
    list->second.pop_back();
    cached_bytes_ -= size;
  } else {
    block = from_pool(size);
  }
  allocated_ += size;
  peak_allocated_ = std::max(peak_allocated_, allocated_);
  return block;
}

void* Allocator::from_pool(size_t size) {
  check(cudaSetDevice(device_), "cudaSetDevice");
  for (int attempt = 0; attempt < 2 && size <= capacity_; ++attempt) {
    void* block = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&block, size, pool_, stream_);
    if (status != cudaErrorMemoryAllocation) return check(status, "cudaMallocFromPoolAsync"), block;
    static_cast<void>(cudaGetLastError());
    // This follows the second attempt too, because a failed one may leave the pool holding all that
    // it reserved.
    trim();
  }
  size_t unused = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&unused, &total), "cudaMemGetInfo");
  fail<MemoryError>(
      "Place(gpu:{}) is out of memory: {} bytes were asked for, tensors hold {}, and {} of {} are "
      "free",
      device_, size, allocated_, unused, total);
}

void Allocator::release(void* block, size_t bytes) noexcept {
  if (block == nullptr) return;
  const size_t size = block_size(bytes);
  const std::lock_guard lock(mutex_);
  allocated_ -= size;
  if (!is_caching_ || size > kLargestCached) return to_pool(block);
  if (cached_bytes_ + size > kCacheLimit) drop_free_lists();
  try {
    free_lists_[size].push_back(block);
    cached_bytes_ += size;
  } catch (const std::bad_alloc&) {
    to_pool(block);
  }
}

void Allocator::to_pool(void* block) noexcept {
  check_or_log(cudaSetDevice(device_), "cudaSetDevice");
  check_or_log(cudaFreeAsync(block, stream_), "cudaFreeAsync");
}

void Allocator::drop_free_lists() noexcept {
  for (const auto& [size, blocks] : free_lists_) {
    for (void* block : blocks) to_pool(block);
  }
  free_lists_.clear();
  cached_bytes_ = 0;
}

// The memory pool can give a block back only once the host has seen the stream get past its
// release.
void Allocator::trim() {
  drop_free_lists();
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
  check(cudaMemPoolTrimTo(pool_, 0), "cudaMemPoolTrimTo");
}

void Allocator::empty_cache() {
  const std::lock_guard lock(mutex_);
  trim();
}

int64_t Allocator::pool_attribute(cudaMemPoolAttr which) const {
  uint64_t figure = 0;
  check(cudaMemPoolGetAttribute(pool_, which, &figure), "cudaMemPoolGetAttribute");
  return static_cast<int64_t>(figure);
}

gpu::MemoryStats Allocator::stats() {
  const std::lock_guard lock(mutex_);
  const int64_t reserved = pool_attribute(cudaMemPoolAttrReservedMemCurrent);
  return {static_cast<int64_t>(allocated_), static_cast<int64_t>(peak_allocated_), reserved,
          std::max(reserved, pool_attribute(cudaMemPoolAttrReservedMemHigh))};
}

void Allocator::reset_peak_allocated() {
  const std::lock_guard lock(mutex_);
  peak_allocated_ = allocated_;
}

void Allocator::reset_peak_reserved() {
  uint64_t zero = 0;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReservedMemHigh, &zero),
        "cudaMemPoolSetAttribute");
}

}  // namespace gs::cuda
