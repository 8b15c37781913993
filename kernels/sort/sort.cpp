// The kernel of `searchsorted`, for every device.
#include "kernels/sort/sort.h"
#include "runtime/tensor/copy.h"

namespace gs::portable::kernels {
namespace {

constinit const Kernel<SearchKernel> kSearch(kSearchKey);

}  // namespace

void search_sorted(const Array& sorted, const Array& values, bool right, const Array& out) {
  if (out.numel() == 0) return;
  const auto search = [&]<class T>(T, DType dtype) {
    const Array rows = dense(sorted, dtype);
    const Array sought = dense(values, dtype);
    const int64_t per_row = sorted.ndim() == 1 ? values.numel() : values.shape().back();
    const math::Search<T> job{sorted.shape().back(), per_row,          right,
                              rows.data<T>(),        sought.data<T>(), out.data<int64_t>()};
    kSearch.on(out.place())(job, out.numel(), 32, out.place());
  };
  if (is_float(sorted.dtype()) || is_float(values.dtype())) return search(double{}, DType::Float64);
  search(int64_t{}, DType::Int64);
}

}  // namespace gs::portable::kernels
