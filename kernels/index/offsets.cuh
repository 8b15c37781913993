// Where each element of a selection lies in the array that index arrays and masks pick from.
#pragma once

#include "kernels/devices/cuda/launch.cuh"
#include "kernels/index/selection.h"

namespace gs::cuda {

// A kernel's view. A pick's key is its offset, counted from the lowest that any pick can have.
struct PlaceTable {
  struct Spot {
    int64_t offset;  // From the start of the storage, but for the pick's key.
    int64_t pick;
  };

  // Of a position in the selection.
  __device__ Spot spot(int64_t position) const {
    const auto offsets = layout.offsets(position);
    return {origin + offsets[0], offsets[1]};
  }
  // Once the keys are sorted, the pick that `spot` names is that many slabs from its own position.
  __device__ int64_t position_of(int64_t pick, int64_t position, const Spot& spot) const {
    return order == nullptr ? position : position + (order[pick] - spot.pick) * slab;
  }
  // The rest is for sorted keys.
  __device__ bool are_all_valid() const { return keys[picks - 1] != invalid; }
  __device__ bool is_first_at_its_place(int64_t pick) const {
    return pick == 0 || keys[pick - 1] != keys[pick];
  }
  __device__ bool is_last_at_its_place(int64_t pick) const {
    return pick + 1 == picks || keys[pick + 1] != keys[pick];
  }

  Layout<2> layout;
  int64_t count;  // The selection's elements.
  int64_t picks;
  int64_t slab;  // What one pick selects at one position of the axes before it.
  int64_t origin;
  int64_t invalid;  // The key of an index that is out of range. It is above all others.
  const int64_t* keys;
  const int64_t* order;
};

// Making it queues the check of every index.
class Places {
 public:
  Places(const Geometry& x, const ArrayList& indices, const Ints& axes, bool in_front);

  Dims shape() const { return selection_.shape(); }
  // Puts the picks that name one place side by side, in their order.
  void sort();
  PlaceTable table() const;

 private:
  void locate(const Array& index, size_t which, const Array& keys, bool is_first) const;

  shapes::Selection selection_;
  bool are_distinct_;
  int64_t lowest_ = 0;
  int64_t invalid_ = 1;
  Array keys_;
  Array order_;
};

}  // namespace gs::cuda
