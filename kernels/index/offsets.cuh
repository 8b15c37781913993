// Computes on CUDA where each element of a selection lies in the indexed array. selection.h
// explains index tuples and slices.
#pragma once

#include "kernels/devices/cuda/launch.cuh"
#include "kernels/index/selection.h"

namespace gs::cuda {

// The offsets of a selection, as a kernel's argument. Each index tuple has a key, which is its
// offset from the lowest one that any tuple could have. An element's offset in the storage is its
// `Location::offset` plus the key of its tuple.
struct OffsetTable {
  struct Location {
    int64_t offset;  // The offset from the start of the storage, without the tuple's key.
    int64_t tuple;
  };

  // Splits a flat position in the selection into its tuple and its offset.
  __device__ Location location(int64_t position) const {
    const auto offsets = indexer.offsets(position);
    return {origin + offsets[0], offsets[1]};
  }
  // Undoes the sort. It returns the position in the selection that has the same offset as
  // `location`, but belongs to the tuple whose key is `keys[tuple]`. `location` is that of
  // `position`.
  __device__ int64_t position_of(int64_t tuple, int64_t position, const Location& location) const {
    return order == nullptr ? position : position + (order[tuple] - location.tuple) * slice;
  }
  // These three need sorted keys.
  __device__ bool are_all_valid() const { return keys[tuples - 1] != invalid; }
  __device__ bool is_first_with_its_key(int64_t tuple) const {
    return tuple == 0 || keys[tuple - 1] != keys[tuple];
  }
  __device__ bool is_last_with_its_key(int64_t tuple) const {
    return tuple + 1 == tuples || keys[tuple + 1] != keys[tuple];
  }

  Indexer<2> indexer;  // It gives the two members of a `Location`.
  int64_t count;       // The number of elements in the selection.
  int64_t tuples;
  int64_t slice;  // The number of elements in a slice.
  int64_t origin;
  int64_t invalid;  // The key of a tuple with an index out of range. It sorts after all others.
  const int64_t* keys;
  // The tuple that each sorted key came from, or null if they are not sorted.
  const int64_t* order;
};

// Owns the keys of a selection. Its constructor queues the kernels that compute them, which also
// check that every index is in range.
class SelectionOffsets {
 public:
  SelectionOffsets(const Geometry& x, const ArrayList& indices, const Ints& axes, bool in_front);

  Dims shape() const { return selection_.shape(); }
  // Sorts the keys stably, so that tuples which name the same slice become neighbours, in their
  // order.
  void sort();
  OffsetTable table() const;

 private:
  // Queues the kernel that adds the offsets of index array number `which` to the keys.
  void locate(const Array& index, size_t which, const Array& keys, bool is_first) const;

  shapes::Selection selection_;
  bool are_distinct_;
  int64_t lowest_ = 0;
  int64_t invalid_ = 1;
  Array keys_;
  Array order_;
};

}  // namespace gs::cuda
