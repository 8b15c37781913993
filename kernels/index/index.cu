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
__global__ void take_kernel(const __grid_constant__ PlaceTable places, const T* from, T* to) {
  const int64_t position = thread_position();
  if (position >= places.count) return;
  const PlaceTable::Spot spot = places.spot(position);
  const int64_t key = places.keys[spot.pick];
  to[position] = key == places.invalid ? T{} : from[spot.offset + key];
}

// Among tuples with the same key, only the last one writes. `step` is 0 if `from` is a single
// value, and otherwise 1.
template <class T>
__global__ void write_kernel(const __grid_constant__ PlaceTable places, const T* from, int64_t step,
                             T* to) {
  const int64_t position = thread_position();
  if (position >= places.count || !places.are_all_valid()) return;
  const PlaceTable::Spot spot = places.spot(position);
  if (!places.is_last_at_its_place(spot.pick)) return;
  to[spot.offset + places.keys[spot.pick]] =
      from[places.position_of(spot.pick, position, spot) * step];
}

// The values that the sorted tuples from `location.tuple` to `last` add to one element.
template <class T>
struct Terms {
  template <class Sum>
  __device__ Sum added_to(Sum sum) const {
    GS_UNROLL(8)
    for (int64_t pick = spot.pick; pick <= last; ++pick) {
      sum = math::add(sum, static_cast<Sum>(from[places.position_of(pick, position, spot) * step]));
    }
    return sum;
  }

  const PlaceTable& places;
  int64_t position;
  PlaceTable::Spot spot;
  int64_t last;
  const T* from;
  int64_t step;
};

// Among tuples with the same key, the thread of the first sums the values of all, and rounds once.
template <class T>
__global__ void add_kernel(const __grid_constant__ PlaceTable places, const T* from, int64_t step,
                           bool keeps, Elements to) {
  const int64_t position = thread_position();
  if (position >= places.count || !places.are_all_valid()) return;
  const PlaceTable::Spot spot = places.spot(position);
  if (!places.is_first_at_its_place(spot.pick)) return;
  const int64_t key = places.keys[spot.pick];
  // A binary search finds the last tuple with this key, so that the loads of the sum can overlap.
  int64_t last = spot.pick;
  for (int64_t beyond = places.is_last_at_its_place(last) ? last + 1 : places.picks;
       beyond - last > 1;) {
    const int64_t middle = last + (beyond - last) / 2;
    (places.keys[middle] == key ? last : beyond) = middle;
  }
  const T start = keeps ? to.load<T>(spot.offset + key) : T{};
  const Terms<T> terms{places, position, spot, last, from, step};
  const bool is_long = std::same_as<T, float> && last - spot.pick >= kMostFloat32Terms;
  to.store(spot.offset + key, is_long ? static_cast<T>(terms.added_to(static_cast<double>(start)))
                                      : terms.added_to(start));
}

// Marks each tuple that no later tuple overwrites.
__global__ void survivors_kernel(const __grid_constant__ PlaceTable places, bool* out) {
  const int64_t pick = thread_position();
  if (pick >= places.picks) return;
  out[places.order != nullptr ? places.order[pick] : pick] = places.is_last_at_its_place(pick);
}

// Returns an array that starts where the storage does, because the table's offsets count from
// there.
Array whole_storage(const Array& array) { return array.with_geometry(Geometry::contiguous({0})); }

}  // namespace

void take(const Array& x, const ArrayList& indices, const Ints& axes, bool in_front,
          const Array& out) {
  const Places places(x.geometry(), indices, axes, in_front);
  shapes::expect_same_masks(places.shape() == out.shape());
  if (out.numel() == 0) return;
  visit_size(x.dtype(), [&]<class T>(T) {
    launch(Device::use(out.place()), out.numel(), take_kernel<T>, places.table(),
           pointer<const T>(whole_storage(x)), pointer<T>(out));
  });
}

void put(const Array& x, const ArrayList& indices, const Array& value, const Ints& axes,
         bool in_front, bool adds, bool keeps, const Array& out) {
  Places places(out.geometry(), indices, axes, in_front);
  const PutValues values(value, places.shape(), adds ? compute_dtype(out.dtype()) : out.dtype());
  if (!x.is_same_as(out)) copy(x, out);
  if (numel_of(places.shape()) == 0) return;
  places.sort();
  const PlaceTable table = places.table();
  Device& device = Device::use(out.place());
  if (adds) {
    visit_compute(out.dtype(), [&]<class T>(T) {
      launch(device, table.count, add_kernel<T>, table, pointer<const T>(values.array), values.step,
             keeps, elements_of(whole_storage(out)));
    });
  } else {
    visit_size(out.dtype(), [&]<class T>(T) {
      launch(device, table.count, write_kernel<T>, table, pointer<const T>(values.array),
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
  Places places(Geometry::contiguous(shape), indices, axes, in_front);
  if (numel_of(places.shape()) == 0) return fill(out, false);
  places.sort();
  const PlaceTable table = places.table();
  shapes::expect_same_masks(table.picks == out.numel());
  launch(Device::use(out.place()), table.picks, survivors_kernel, table, pointer<bool>(out));
}

}  // namespace gs::cuda::kernels
