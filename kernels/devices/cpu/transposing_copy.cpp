// Cuts a transposing copy into 2-D blocks for the SIMD transpose.
#include "kernels/devices/cpu/transposing_copy.h"

#include <algorithm>

#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/strided_access.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/device.h"

namespace gs::cpu {
namespace {

constexpr int64_t kLeastSide = 4;
// A block of this size touches few enough pages for all of them to stay in the TLB.
constexpr int64_t kBlockSide = 128;

struct Axis {
  int64_t size;
  int64_t from;  // The stride in the source.
  int64_t to;    // The stride in the target.
};

// Returns the axes, innermost first. Neighbours are merged wherever both arrays allow it.
SmallVector<Axis, kMaxRank> axes_of(const Array& from, const Array& to) {
  SmallVector<Axis, kMaxRank> axes;
  for (size_t i = to.ndim(); i-- > 0;) {
    const Axis axis{to.shape()[i], from.strides()[i], to.strides()[i]};
    if (axis.size == 1) continue;
    if (!axes.empty() && axis.from == axes.back().from * axes.back().size &&
        axis.to == axes.back().to * axes.back().size) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

}  // namespace

bool copy_by_transposing(const Array& from, const Array& to) {
  if (from.shape() != to.shape()) return false;
  const int64_t size = item_size(from.dtype());
  const auto axes = axes_of(from, to);
  const Axis* const rows =
      std::find_if(axes.begin(), axes.end(), [](const Axis& each) { return each.to == 1; });
  const Axis* const columns =
      std::find_if(axes.begin(), axes.end(), [](const Axis& each) { return each.from == 1; });
  if (rows == columns || rows == axes.end() || columns == axes.end() ||
      std::min(rows->size, columns->size) < kLeastSide) {
    return false;
  }
  static constinit const Kernel<TransposeKernel> kernel(kTransposeKey);
  const Converter convert = converter(from.dtype(), to.dtype());
  if (convert == nullptr) return false;
  TransposeKernel* const transpose = kernel.on({});
  const int64_t down = (rows->size + kBlockSide - 1) / kBlockSide;
  const int64_t across = (columns->size + kBlockSide - 1) / kBlockSide;
  const int64_t blocks = to.numel() / (rows->size * columns->size) * down * across;
  parallel_for(blocks, 2 * kTaskElements / (to.numel() / blocks), [&](int64_t begin, int64_t end) {
    const int64_t pitch = std::min(kBlockSide, rows->size) + 64 / size;
    const Scratch<std::byte> buffer(pitch * std::min(kBlockSide, columns->size) * size);
    for (int64_t block = begin; block < end; ++block) {
      const int64_t row = block % down * kBlockSide;
      const int64_t column = block / down % across * kBlockSide;
      int64_t source = row * rows->from + column;
      int64_t target = row + column * columns->to;
      int64_t rest = block / down / across;
      for (const Axis& axis : axes) {
        if (&axis == rows || &axis == columns) continue;
        source += rest % axis.size * axis.from;
        target += rest % axis.size * axis.to;
        rest /= axis.size;
      }
      const int64_t height = std::min(kBlockSide, rows->size - row);
      const int64_t width = std::min(kBlockSide, columns->size - column);
      // The block is transposed within the cache, so that the target is written in whole runs. Its
      // rows could otherwise all map to the same cache sets.
      transpose(size, from.bytes() + source * size, rows->from, height, width, buffer.data(),
                pitch);
      std::byte* const start = to.bytes() + target * item_size(to.dtype());
      for (int64_t i = 0; i < width; ++i) {
        convert(buffer.data() + i * pitch * size, 1,
                start + i * columns->to * item_size(to.dtype()), 1, height);
      }
    }
  });
  return true;
}

}  // namespace gs::cpu
