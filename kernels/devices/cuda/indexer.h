// Maps a CUDA thread's flat position to its offset in each of several strided, broadcast arrays.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "runtime/tensor/element.h"
#include "runtime/tensor/shape.h"

// GS_UNROLL unrolls a loop in device code. A local array stays in registers only if every index
// into it is a compile-time constant.
#if defined(__NVCC__) && defined(__CUDA_ARCH__)
#define GS_PRAGMA(text) _Pragma(#text)
#define GS_UNROLL(limit) GS_PRAGMA(unroll limit)
#else
#define GS_UNROLL(limit)
#endif

namespace gs::cuda {

// Divides by a number that is fixed for a launch, without the slow software division of a GPU.
//
// If n and d fit in 32 bits, then n / d = (n * M) >> 64 exactly, with M = ceil(2^64 / d) (Lemire,
// Kaser and Kurz, 2019). For example, d = 3 has M = 0x5555555555555556, and 7 * M =
// 0x2'555555555555555A, whose upper word is 7 / 3 = 2. Larger numbers, and d = 1, whose M needs 65
// bits, fall back on a 64-bit division.
class FastDivisor {
 public:
  FastDivisor() = default;
  // Every dividend must lie in [0, limit).
  FastDivisor(int64_t value, int64_t limit)
      : value_(value),
        inverse_(value > 1 && value <= kNarrow && limit <= kNarrow ? UINT64_MAX / value + 1 : 0) {}

  GS_HOST_DEVICE int64_t value() const { return value_; }
  GS_HOST_DEVICE int64_t quotient(int64_t dividend) const {
    if (inverse_ == 0) return dividend / value_;
    const uint64_t narrow = static_cast<uint32_t>(dividend);
    const uint64_t carry = narrow * static_cast<uint32_t>(inverse_) >> 32;
    return static_cast<int64_t>((narrow * (inverse_ >> 32) + carry) >> 32);
  }

 private:
  static constexpr int64_t kNarrow = UINT32_MAX;

  int64_t value_ = 1;
  uint64_t inverse_ = 0;  // M, or 0 for the fallback.
};

// The axes of a shape, innermost first. Axes of size 1 are dropped, and neighbouring axes are
// merged wherever the strides of all operands allow. So contiguous operands leave a single axis.
class MergedAxes {
 public:
  // Each operand must broadcast to the shape. A null operand gets strides of zero.
  MergedAxes(const Dims& shape, std::span<const Geometry* const> operands);

  size_t rank() const { return sizes_.size(); }
  int64_t numel() const { return numel_of(sizes_); }
  // Beyond the rank, the size is 1 and the strides are 0.
  int64_t size(size_t axis) const { return axis < rank() ? sizes_[axis] : 1; }
  int64_t stride(size_t axis, size_t operand) const {
    return axis < rank() ? strides_[axis * operands_ + operand] : 0;
  }

 private:
  size_t operands_;
  Dims sizes_;
  SmallVector<int64_t, 32> strides_;
};

// `MergedAxes` in a form that can be a kernel's argument.
//
// For the shape [2, 3], a contiguous operand and a broadcast row of shape [3] have the strides {1,
// 1} along the inner axis and {3, 0} along the outer one. Position 4 has the indices 4 % 3 = 1 and
// 4 / 3 = 1, and so the offsets {4, 1}.
template <size_t Operands, size_t MaxRank = kMaxRank>
class Indexer {
 public:
  using Offsets = std::array<int64_t, Operands>;

  // It leaves out the `skipped` innermost axes, so that a position numbers the runs along those.
  explicit Indexer(const MergedAxes& axes, size_t skipped = 0)
      : rank_(static_cast<int>(std::max(axes.rank(), skipped) - skipped)) {
    for (size_t axis = 0; axis + skipped < axes.rank(); ++axis) {
      sizes_[axis] = FastDivisor(axes.size(axis + skipped), axes.numel());
      for (size_t i = 0; i < Operands; ++i) strides_[axis][i] = axes.stride(axis + skipped, i);
    }
  }
  Indexer(const Dims& shape, const std::array<const Geometry*, Operands>& operands)
      : Indexer(MergedAxes(shape, operands)) {}

  // Returns each operand's offset from its first element, in elements.
  GS_HOST_DEVICE Offsets offsets(int64_t position) const {
    Offsets sums{};
    GS_UNROLL(1)
    for (int axis = 0; axis < rank_; ++axis) {
      const int64_t outer = axis + 1 < rank_ ? sizes_[axis].quotient(position) : 0;
      const int64_t index = position - outer * sizes_[axis].value();
      GS_UNROLL(64)
      for (size_t i = 0; i < Operands; ++i) sums[i] += index * strides_[axis][i];
      position = outer;
    }
    return sums;
  }

 private:
  int rank_;
  std::array<FastDivisor, MaxRank> sizes_{};
  std::array<Offsets, MaxRank> strides_{};
};

}  // namespace gs::cuda
