// Sorts and searches on CUDA.
#include "kernels/devices/cuda/cub.h"
#include "kernels/loops/axis_split.h"
#include "kernels/loops/cuda/for_each.cuh"
#include "kernels/sort/sort.h"

namespace gs::cuda::kernels {
namespace {

template <class T>
__global__ void key_kernel(const T* x, int64_t count, uint64_t flip, uint64_t* keys) {
  if (const int64_t i = thread_position(); i < count) keys[i] = math::sort_key(x[i]) ^ flip;
}

// Writes the row that each sorted value came from.
__global__ void row_kernel(const int64_t* order, int64_t count, int64_t length, int64_t* rows) {
  if (const int64_t i = thread_position(); i < count) rows[i] = order[i] / length;
}

// Writes `count` indices of each sorted row, from rank `first` on. `by_row` is null if there is
// only one row.
__global__ void take_ranks_kernel(const int64_t* order, const int64_t* by_row, int64_t total,
                                  int64_t first, int64_t count, int64_t length, int64_t* out) {
  const int64_t i = thread_position();
  if (i >= total) return;
  const int64_t rank = i / count * length + first + i % count;
  out[i] = order[by_row != nullptr ? by_row[rank] : rank] % length;
}

const KernelRegistration registration(DeviceKind::Cuda, {{kSearchKey, for_each_index<SearchJob>}});

}  // namespace

// A segmented sort: it sorts all the values at once, and then sorts them stably by their rows.
void sort_indices(const Array& x, int64_t axis, int64_t count, bool descending, int64_t first,
                  const Array& out) {
  if (out.numel() == 0) return;
  const AxisSet axes = normalize_axes(Ints(axis), x.ndim());
  const AxisSplit split(x.shape(), axes, true);
  const Array input = split.input(x, compute_dtype(x.dtype()));
  const Staged result = AxisSplit(out.shape(), axes, true).output(out, DType::Int64);
  const Array keys({x.numel()}, DType::Int64, out.place());
  visit_compute(x.dtype(), [&]<class T>(T) {
    launch(Device::use(out.place()), x.numel(), key_kernel<T>, pointer<const T>(input), x.numel(),
           descending ? UINT64_MAX : 0, pointer<uint64_t>(keys));
  });
  const Array order = sort_keys(keys, -1).order;
  Array by_row;
  if (split.outer() > 1) {
    launch(Device::use(out.place()), x.numel(), row_kernel, pointer<const int64_t>(order),
           x.numel(), split.length(), pointer<int64_t>(keys));
    by_row = sort_keys(keys, split.outer() - 1).order;
  }
  launch(Device::use(out.place()), out.numel(), take_ranks_kernel, pointer<const int64_t>(order),
         by_row.defined() ? pointer<const int64_t>(by_row) : nullptr, out.numel(), first, count,
         split.length(), pointer<int64_t>(result.array()));
  result.finish();
}

}  // namespace gs::cuda::kernels
