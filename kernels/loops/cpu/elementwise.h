// Runs an elementwise task on the CPU, through a loop that handles only contiguous data of one
// dtype. This shared code deals with strides, broadcasting, other dtypes, tails and threads.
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
  uint32_t numbers = 0;  // A bit for each input that is a number. Beside bfloat16 it is a float32.
};

// A functor's compiled loop.
struct BlockLoop {
  void (*run)(const LoopOperands& operands, int64_t count);  // `count` is a multiple of `lanes`.
  int64_t lanes;                                             // A power of two.
  DType dtype;                                               // That of the operands in memory.
};

// Returns the first of the integer loops that holds every operand of the task, or else the last.
// `bool_results` has a bit for each result that is 0 or 1.
BlockLoop narrowest_loop(const ElementwiseTask& task, std::span<const BlockLoop> loops,
                         uint32_t bool_results);
// Whether a loop on bfloat16 holds every array of the task.
bool is_all_bfloat16(const ElementwiseTask& task, uint32_t bool_results);

// Converts a number to a dtype, and fills every lane of `vector` with it.
void splat(const Scalar& number, DType dtype, std::byte* vector);
// Runs the loop on any count of elements. No memory beyond the operands is touched.
void run_with_tail(const BlockLoop& loop, const LoopOperands& operands, size_t inputs,
                   size_t outputs, int64_t count);

// Runs a whole task, on the thread pool if it is large.
void run_blocks(const ElementwiseTask& task, const BlockLoop& loop);

}  // namespace gs::cpu
