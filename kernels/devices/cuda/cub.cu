// The calls of CUB: a radix sort, and the positions of a mask's true elements.
#include "kernels/devices/cuda/cub.h"

#include <thrust/iterator/counting_iterator.h>

#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#include "kernels/devices/cuda/launch.cuh"
#include "runtime/tensor/copy.h"

namespace gs::cuda {
namespace {

// Runs a CUB algorithm twice: first with null scratch memory, which only asks how much it needs,
// and then with that memory. It gets at least one byte, so that the second pointer is not null.
template <class Algorithm>
void run(Place place, const char* name, const Algorithm& algorithm) {
  size_t bytes = 0;
  check(algorithm(nullptr, bytes, Device::use(place).stream()), name);
  const Array scratch({std::max<int64_t>(static_cast<int64_t>(bytes), 1)}, DType::UInt8, place);
  check(algorithm(pointer<void>(scratch), bytes, Device::use(place).stream()), name);
}

__global__ void iota_kernel(int64_t count, int64_t* out) {
  if (const int64_t i = thread_position(); i < count) out[i] = i;
}

}  // namespace

Sorted sort_keys(const Array& keys, int64_t greatest) {
  const int64_t count = keys.numel();
  const Place place = keys.place();
  const Array unsorted({count}, DType::Int64, place);
  Sorted sorted{Array({count}, DType::Int64, place), Array({count}, DType::Int64, place)};
  launch(Device::use(place), count, iota_kernel, count, pointer<int64_t>(unsorted));
  // The sort looks only at the bits that the greatest key has, which saves rounds.
  const int bits = std::max(static_cast<int>(std::bit_width(static_cast<uint64_t>(greatest))), 1);
  run(place, "cub::DeviceRadixSort", [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortPairs(
        scratch, bytes, pointer<const uint64_t>(keys), pointer<uint64_t>(sorted.keys),
        pointer<const int64_t>(unsorted), pointer<int64_t>(sorted.order), count, 0, bits, stream);
  });
  return sorted;
}

Array nonzero_positions(const Array& mask, int64_t count) {
  Array positions({count}, DType::Int64, mask.place());
  if (count == 0) return positions;
  const Array flags = dense(mask, DType::Bool);
  const Array found({}, DType::Int64, mask.place());
  run(mask.place(), "cub::DeviceSelect", [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceSelect::Flagged(scratch, bytes, thrust::counting_iterator<int64_t>(0),
                                      pointer<const uint8_t>(flags), pointer<int64_t>(positions),
                                      pointer<int64_t>(found), flags.numel(), stream);
  });
  return positions;
}

}  // namespace gs::cuda
