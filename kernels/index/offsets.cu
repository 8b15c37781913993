// The CUDA kernel that turns index tuples into keys, and checks their range.
#include "kernels/index/offsets.cuh"

#include "kernels/devices/cuda/cub.h"
#include "kernels/devices/cuda/elements.cuh"

namespace gs::cuda {
namespace {

// The axes that one index array indexes, flattened to a single axis of `size` elements.
struct Addressed {
  Indexer<1> indexer;
  int64_t size;
  int64_t lowest;
};

Extent extent_of(const Geometry& axes) {
  return numel_of(axes.shape) == 0 ? Extent{0, 0} : axes.extent();
}

// Adds one index array's contribution to the key of each tuple.
__global__ void locate_kernel(Elements index, const __grid_constant__ Indexer<1> broadcast,
                              const __grid_constant__ Addressed axes, bool is_first,
                              int64_t invalid, FaultSink sink, int64_t tuples, int64_t* keys) {
  const int64_t tuple = thread_position();
  if (tuple >= tuples) return;
  const auto at = index.load<int64_t>(broadcast.offsets(tuple)[0]);
  const int64_t before = is_first ? 0 : keys[tuple];
  if (at < -axes.size || at >= axes.size) {
    report(sink, Fault::Index, at, axes.size);
    keys[tuple] = invalid;
  } else if (before != invalid) {
    keys[tuple] = before + axes.indexer.offsets(at < 0 ? at + axes.size : at)[0] - axes.lowest;
  }
}

}  // namespace

SelectionOffsets::SelectionOffsets(const Geometry& x, const ArrayList& indices, const Ints& axes,
                                   bool in_front)
    : selection_(x, indices, axes, in_front),
      are_distinct_(numel_of(selection_.index_shape) <= 1 ||
                    (indices.size() == 1 && indices[0].dtype() == DType::Bool)),
      keys_(selection_.index_shape, DType::Int64, indices[0].place()) {
  for (const Geometry& each : selection_.addressed) {
    const Extent extent = extent_of(each);
    lowest_ += extent.low;
    invalid_ += extent.high - extent.low;
  }
  for (size_t i = 0; i < indices.size(); ++i) {
    const Array& index = indices[i];
    if (index.dtype() == DType::Bool) {
      if (keys_.numel() > 0)
        locate(nonzero_positions(index, selection_.shapes[i][0]), i, keys_, i == 0);
    } else if (keys_.numel() > 0) {
      locate(index, i, keys_, i == 0);
    } else if (index.ndim() == 0) {
      // As in NumPy, an index that broadcasts to nothing may be out of range, unless it is 0-d.
      locate(index, i, Array({}, DType::Int64, index.place()), true);
    }
  }
}

void SelectionOffsets::locate(const Array& index, size_t which, const Array& keys,
                              bool is_first) const {
  const Geometry& own = selection_.addressed[which];
  const Addressed axes{{own.shape, {&own}}, numel_of(own.shape), extent_of(own).low};
  Device& device = Device::use(keys.place());
  launch(device, keys.numel(), locate_kernel, elements_of(index),
         {keys.shape(), {&index.geometry()}}, axes, is_first, invalid_,
         device.fault_sink("indexing"), keys.numel(), pointer<int64_t>(keys));
}

void SelectionOffsets::sort() {
  if (are_distinct_) return;
  Sorted sorted = sort_keys(keys_, invalid_);
  keys_ = std::move(sorted.keys);
  order_ = std::move(sorted.order);
}

OffsetTable SelectionOffsets::table() const {
  // Both geometries have the selection's shape, with the tuples as one axis. `in_array` gives an
  // element's offset without its key, and `in_keys` gives the number of its tuple.
  Geometry in_array = selection_.before;
  const size_t along = in_array.shape.size();
  in_array.shape.push_back(keys_.numel());
  in_array.strides.push_back(0);
  in_array.shape.append(selection_.after.shape.begin(), selection_.after.shape.end());
  in_array.strides.append(selection_.after.strides.begin(), selection_.after.strides.end());
  Geometry in_keys = in_array;
  for (size_t axis = 0; axis < in_keys.shape.size(); ++axis) in_keys.strides[axis] = axis == along;
  return {.indexer = {in_array.shape, {&in_array, &in_keys}},
          .count = numel_of(in_array.shape),
          .tuples = keys_.numel(),
          .slice = numel_of(selection_.after.shape),
          .origin = selection_.before.offset + lowest_,
          .invalid = invalid_,
          .keys = pointer<const int64_t>(keys_),
          .order = order_.defined() ? pointer<const int64_t>(order_) : nullptr};
}

}  // namespace gs::cuda
