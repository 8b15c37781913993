// Runs an elementwise task on the CPU, through a loop that handles only contiguous data of its
// compute type. This shared code deals with strides, broadcasting, other dtypes, tails and threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/math/nest_schedule.h"
#include "runtime/dispatch/elementwise.h"

namespace gs::cpu {

inline constexpr int64_t kMaxVectorBytes = 64;
inline constexpr int64_t kMaxLanes = kMaxVectorBytes / sizeof(float);

// The pointers that one call of a compiled loop works on.
struct LoopOperands {
  std::array<const std::byte*, nest::kMaxReads> inputs;
  // A mask that is ANDed with the position. It is all ones for an input that advances, and zero for
  // one that repeats a single vector.
  std::array<int64_t, nest::kMaxReads> advance;
  std::array<std::byte*, nest::kMaxWrites> outputs;  // Null for a result that is not wanted.
  // Unless this is null, a rowwise kernel's loop prefetches from here at the pace at which it
  // reads.
  const std::byte* prefetch = nullptr;
};

// A functor's compiled loop, and the number of lanes in its vectors.
struct BlockLoop {
  void (*run)(const LoopOperands& operands, int64_t count);  // `count` is a multiple of `lanes`.
  int64_t lanes;                                             // A power of two.
};

// Converts a number to the compute dtype, and fills every lane of `vector` with it.
void splat(const Scalar& number, DType compute, std::byte* vector);
// Runs the loop on any count of elements. The tail goes through a padded vector, so no memory
// beyond the operands is touched.
void run_with_tail(BlockLoop loop, const LoopOperands& operands, size_t inputs, size_t outputs,
                   int64_t count, DType compute);

// Runs a whole task, on the thread pool if it is large.
void run_blocks(const ElementwiseTask& task, BlockLoop loop);

}  // namespace gs::cpu
