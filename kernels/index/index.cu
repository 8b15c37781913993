// Gather, scatter and scatter-add on CUDA. A scatter sorts the index tuples and uses no atomics, so
// its result is deterministic, and duplicates take effect in the same order as on the CPU. If an
// index is out of range, a gather gives zero there and a scatter changes nothing.
#include "kernels/devices/cuda/backend.h"
#include "kernels/devices/cuda/elements.cuh"
#include "kernels/index/offsets.cuh"
#include "kernels/index/put_values.h"
#include "kernels/math/long_sums.h"
#include "kernels/math/scalar.h"

namespace gs::cuda::kernels {
namespace {

template <class T>
__global__ void gather_kernel(const __grid_constant__ OffsetTable selection, const T* from, T* to) {
  const int64_t position = thread_position();
  if (position >= selection.count) return;
  const OffsetTable::Location location = selection.location(position);
  const int64_t key = selection.keys[location.tuple];
  to[position] = key == selection.invalid ? T{} : from[location.offset + key];
}

// Among tuples with the same key, only the last one writes. `step` is 0 if `from` is a single
// value, and otherwise 1.
template <class T>
__global__ void scatter_kernel(const __grid_constant__ OffsetTable selection, const T* from,
                               int64_t step, T* to) {
  const int64_t position = thread_position();
  if (position >= selection.count || !selection.are_all_valid()) return;
  const OffsetTable::Location location = selection.location(position);
  if (!selection.is_last_with_its_key(location.tuple)) return;
  to[location.offset + selection.keys[location.tuple]] =
      from[selection.position_of(location.tuple, position, location) * step];
}

// The values that the sorted tuples from `location.tuple` to `last` add to one element.
template <class T>
struct Terms {
  template <class Sum>
  __device__ Sum added_to(Sum sum) const {
    GS_UNROLL(8)
    for (int64_t tuple = location.tuple; tuple <= last; ++tuple) {
      sum = math::add(
          sum, static_cast<Sum>(from[selection.position_of(tuple, position, location) * step]));
    }
    return sum;
  }

  const OffsetTable& selection;
  int64_t position;
  OffsetTable::Location location;
  int64_t last;
  const T* from;
  int64_t step;
};

// Among tuples with the same key, the thread of the first sums the values of all, and rounds once.
template <class T>
__global__ void scatter_add_kernel(const __grid_constant__ OffsetTable selection, const T* from,
                                   int64_t step, bool keeps, Elements to) {
  const int64_t position = thread_position();
  if (position >= selection.count || !selection.are_all_valid()) return;
  const OffsetTable::Location location = selection.location(position);
  if (!selection.is_first_with_its_key(location.tuple)) return;
  const int64_t key = selection.keys[location.tuple];
  // A binary search finds the last tuple with this key, so that the loads of the sum can overlap.
  int64_t last = location.tuple;
  for (int64_t beyond = selection.is_last_with_its_key(last) ? last + 1 : selection.tuples;
       beyond - last > 1;) {
    const int64_t middle = last + (beyond - last) / 2;
    (selection.keys[middle] == key ? last : beyond) = middle;
  }
  const T start = keeps ? to.load<T>(location.offset + key) : T{};
  const Terms<T> terms{selection, position, location, last, from, step};
  const bool is_long = std::same_as<T, float> && last - location.tuple >= kMostFloat32Terms;
  to.store(location.offset + key, is_long
                                      ? static_cast<T>(terms.added_to(static_cast<double>(start)))
                                      : terms.added_to(start));
}

// Marks each tuple that no later tuple overwrites.
__global__ void last_write_kernel(const __grid_constant__ OffsetTable selection, bool* out) {
  const int64_t tuple = thread_position();
  if (tuple >= selection.tuples) return;
  out[selection.order != nullptr ? selection.order[tuple] : tuple] =
      selection.is_last_with_its_key(tuple);
}

// Returns an array that starts where the storage does, because the table's offsets count from
// there.
Array whole_storage(const Array& array) { return array.with_geometry(Geometry::contiguous({0})); }

}  // namespace

void take(const Array& x, const ArrayList& indices, const Ints& axes, bool in_front,
          const Array& out) {
  const SelectionOffsets selection(x.geometry(), indices, axes, in_front);
  shapes::expect_same_masks(selection.shape() == out.shape());
  if (out.numel() == 0) return;
  visit_size(x.dtype(), [&]<class T>(T) {
    launch(Device::use(out.place()), out.numel(), gather_kernel<T>, selection.table(),
           pointer<const T>(whole_storage(x)), pointer<T>(out));
  });
}

void put(const Array& x, const ArrayList& indices, const Array& value, const Ints& axes,
         bool in_front, bool adds, bool keeps, const Array& out) {
  SelectionOffsets selection(out.geometry(), indices, axes, in_front);
  const PutValues values(value, selection.shape(), adds ? compute_dtype(out.dtype()) : out.dtype());
  if (!x.is_same_as(out)) copy(x, out);
  if (numel_of(selection.shape()) == 0) return;
  selection.sort();
  const OffsetTable table = selection.table();
  Device& device = Device::use(out.place());
  if (adds) {
    visit_compute(out.dtype(), [&]<class T>(T) {
      launch(device, table.count, scatter_add_kernel<T>, table, pointer<const T>(values.array),
             values.step, keeps, elements_of(whole_storage(out)));
    });
  } else {
    visit_size(out.dtype(), [&]<class T>(T) {
      launch(device, table.count, scatter_kernel<T>, table, pointer<const T>(values.array),
             values.step, pointer<T>(whole_storage(out)));
    });
  }
}

void scatter_add(const Array& values, const ArrayList& indices, const Ints& /*shape*/,
                 const Ints& axes, bool in_front, const Array& out) {
  fill(out, 0);
  put(out, indices, values, axes, in_front, true, true, out);
}

void last_write_mask(const ArrayList& indices, const Ints& shape, const Ints& axes, bool in_front,
                     const Array& out) {
  SelectionOffsets selection(Geometry::contiguous(shape), indices, axes, in_front);
  if (numel_of(selection.shape()) == 0) return fill(out, false);
  selection.sort();
  const OffsetTable table = selection.table();
  shapes::expect_same_masks(table.tuples == out.numel());
  launch(Device::use(out.place()), table.tuples, last_write_kernel, table, pointer<bool>(out));
}

}  // namespace gs::cuda::kernels
