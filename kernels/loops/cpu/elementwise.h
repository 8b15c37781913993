// Runs an elementwise task through a loop that knows only contiguous data of its compute type.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/dispatch/elementwise.h"

namespace gs::cpu {

inline constexpr int64_t kMaxVectorBytes = 64;

struct Streams {
  std::array<const std::byte*, kMaxSources> inputs;
  // ANDed with the position: all ones for a stream that advances, zero for one repeated vector.
  std::array<int64_t, kMaxSources> advance;
  std::array<std::byte*, kMaxResults> outputs;  // Null for a result that is not wanted.
  // A loop over rows fetches as many bytes from here as a stream has, unless it is null.
  const std::byte* ahead = nullptr;
};

struct BlockLoop {
  void (*run)(const Streams& streams, int64_t count);  // `count` is a multiple of `lanes`.
  int64_t lanes;                                       // A power of two.
};

// Fills one vector with the number.
void splat(const Scalar& number, DType compute, std::byte* vector);
// Runs the loop on any count of elements, and touches none beyond them.
void run_streams(BlockLoop loop, const Streams& streams, size_t inputs, size_t outputs,
                 int64_t count, DType compute);

void run_blocks(const ElementwiseTask& task, BlockLoop loop);

}  // namespace gs::cpu
