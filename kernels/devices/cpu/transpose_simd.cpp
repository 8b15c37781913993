// Registers the SIMD transpose of one instruction set.
#include "kernels/devices/cpu/transpose_simd.h"

#include "kernels/devices/cpu/transposing_copy.h"
#include "runtime/tensor/device.h"

namespace gs::cpu {
namespace {

void transpose_items(int64_t item_size, const std::byte* from, int64_t from_stride, int64_t rows,
                     int64_t columns, std::byte* to, int64_t to_stride) {
  const auto run = [&]<class T>(T) {
    constexpr int64_t kCount = (sizeof(T) < 4 ? 16 : sizeof(math::Batch<float>)) / sizeof(T);
    transpose<T, kCount>(reinterpret_cast<const T*>(from), from_stride, rows, columns,
                         reinterpret_cast<T*>(to), to_stride);
  };
  switch (item_size) {
    case 1: return run(uint8_t{});
    case 2: return run(uint16_t{});
    case 4: return run(float{});
    default: return run(double{});
  }
}

const KernelRegistration registration(DeviceKind::Cpu, {{kTransposeKey, transpose_items}});

}  // namespace
}  // namespace gs::cpu
