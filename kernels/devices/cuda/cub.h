// Sorting and stream compaction by CUB. Only cub.cu includes CUB, because it is slow to compile.
#pragma once

#include "runtime/tensor/array.h"

namespace gs::cuda {

// The result of a stable sort.
struct Sorted {
  Array keys;
  Array order;  // The position that each key had before the sort.
};

// Radix-sorts contiguous int64 keys that lie in [0, greatest]. If `greatest` is -1, it sorts the
// keys as arbitrary uint64 values.
Sorted sort_keys(const Array& keys, int64_t greatest);

// Returns the flat positions of the true elements in ascending order. There must be `count` of
// them.
Array nonzero_positions(const Array& mask, int64_t count);

}  // namespace gs::cuda
