// Convolution and its two transposes without columns, in the instruction set's module.
#pragma once

#include "kernels/math/windows.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/array.h"

namespace gs::cpu {

struct Convolution {
  math::Windows windows;
  int64_t samples;
  int64_t groups;
  int64_t channels;  // Of the input, in one group.
  int64_t filters;   // In one group.

  int64_t depth() const { return channels * windows.taps(); }
};

// The two factors are in the op's order, and not empty. Only a convolution has a bias, which is
// contiguous and of the compute dtype. False, with nothing done, if columns would serve better.
using DirectKernel = bool(const Convolution& sizes, const Array& first, const Array& second,
                          const Array& bias, const Array& out);
inline constexpr const char* kConvolveKey = "cpu::convolve";
inline constexpr const char* kConvolveBackKey = "cpu::convolve_back";
inline constexpr const char* kCorrelateKey = "cpu::correlate";

// For tasks that are parallel inside too: too few for the pool take it in turn.
template <class Task>
void share_or_take_turns(int64_t count, const Task& task) {
  if (count >= int64_t{2} * get_num_threads()) return parallel_tasks(count, task);
  for (int64_t i = 0; i < count; ++i) task(i);
}

}  // namespace gs::cpu
