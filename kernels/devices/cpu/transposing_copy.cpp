// Cuts a transposing copy into 2-D blocks for the SIMD transpose.
#include "kernels/devices/cpu/transposing_copy.h"

#include <algorithm>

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
  const int64_t size = item_size(to.dtype());
  if (from.dtype() != to.dtype() || size < 4 || from.shape() != to.shape()) return false;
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
  TransposeKernel* const transpose = kernel.on({});
  const int64_t down = (rows->size + kBlockSide - 1) / kBlockSide;
  const int64_t across = (columns->size + kBlockSide - 1) / kBlockSide;
  const int64_t blocks = to.numel() / (rows->size * columns->size) * down * across;
  parallel_for(blocks, 2 * kTaskElements / (to.numel() / blocks), [&](int64_t begin, int64_t end) {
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
      transpose(
          size, from.bytes() + source * size, rows->from, std::min(kBlockSide, rows->size - row),
          std::min(kBlockSide, columns->size - column), to.bytes() + target * size, columns->to);
    }
  });
  return true;
}

}  // namespace gs::cpu
