// The blocks of queries in which attention works, so that its memory is linear in the lengths.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gs::attention {

// The queries from `first` up to `first + count`, and the keys that any of them attends to.
struct QueryBlock {
  QueryBlock(int64_t first, int64_t size, int64_t queries, int64_t all_keys, bool causal)
      : first(first),
        count(std::min(size, queries - first)),
        keys(causal ? std::min(first + count, all_keys) : all_keys) {}

  int64_t first;
  int64_t count;
  int64_t keys;
};

// Dropout draws one mask of [batch, heads, count, keys] for each block of this size, in order. All
// devices keep to that, so that a seed gives them the same masks.
inline constexpr int64_t kDropoutBlock = 128;
inline int64_t dropout_block_size(int64_t queries) {
  return queries <= 2 * kDropoutBlock ? queries : kDropoutBlock;
}

// A GPU takes larger blocks, since each costs launches, unless the keys are so many that the scores
// would take too much memory. Such a block is a whole number of dropout's.
inline constexpr int64_t kMostGpuBlock = 4 * kDropoutBlock;
inline int64_t gpu_block_size(int64_t queries, int64_t keys) {
  const int64_t fitting = (int64_t{1} << 20) / std::max<int64_t>(keys, 1);
  const int64_t size = std::clamp(fitting, kDropoutBlock, kMostGpuBlock);
  return std::max(size - size % kDropoutBlock, dropout_block_size(queries));
}

}  // namespace gs::attention
