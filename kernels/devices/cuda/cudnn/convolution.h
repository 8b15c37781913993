// A convolution or one of its two gradients, by cuDNN.
#pragma once

#include <array>
#include <compare>

#include "kernels/devices/cuda/device.h"

namespace gs::cuda::cudnn {

// The operand that a call writes. It reads the other two.
enum class Computes : uint8_t { Output, InputGradient, WeightGradient };

// Every operand must start at a multiple of this many bytes.
inline constexpr int64_t kAlignment = 16;

// All that decides which of cuDNN's kernels runs. Only the first `axes` spatial entries of each
// array count, and the rest must be zero.
struct Convolution {
  using Shape = std::array<int64_t, 5>;
  using PerAxis = std::array<int64_t, 3>;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 of the implied comparisons.
  auto operator<=>(const Convolution&) const = default;

  Computes computes;
  DType dtype;         // A float of at least 16 bits, which all three operands have.
  bool channels_last;  // All three are dense, and either contiguous or in this layout.
  bool accumulates;    // Whether the result is added to what the written operand holds.
  bool allows_tf32;
  int64_t axes;  // The number of spatial axes, 2 or 3.
  // No size is zero. cuDNN finds the number of groups from the channels of `x` and `weight`.
  Shape x;
  Shape weight;
  Shape y;
  PerAxis stride;
  PerAxis dilation;
  PerAxis before;
  PerAxis after;
};

// Whether cuDNN is present and has a kernel for the convolution that is deterministic, and as
// precise as our own path. The answer is cached.
bool accepts(Device& device, const Convolution& convolution);

// Queues the convolution. It returns false, and has written nothing, if cuDNN does not accept it.
bool run(Device& device, const Convolution& convolution, void* x, void* weight, void* y);

}  // namespace gs::cuda::cudnn
