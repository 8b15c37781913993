// What CUB does for us. Only one file includes it, since that is slow to compile.
#pragma once

#include "runtime/tensor/array.h"

namespace gs::cuda {

struct Sorted {
  Array keys;
  Array order;  // Where each key was. Equal keys stay in their order.
};

// The keys are contiguous int64, from 0 to `greatest`. With -1 they are any uint64.
Sorted sort_keys(const Array& keys, int64_t greatest);

// The flat positions of the true elements, of which there are `count`, in ascending order.
Array positions_set(const Array& mask, int64_t count);

}  // namespace gs::cuda
