// The shape rules of scans, such as cumulative sums.
#include "kernels/scan/shapes.h"

#include "runtime/base/error.h"

namespace gs::shapes {

Meta running(const Tensor& x, int64_t axis) {
  normalize_axis(axis, x.ndim());
  return {x.shape(), is_float(x.dtype()) ? x.dtype() : DType::Int64};
}

std::array<Meta, 2> with_positions(const Tensor& x, int64_t axis) {
  if (x.ndim() == 0) throw IndexError("a 0-d tensor has no axis");
  return {along(x, Ints(axis)), with_dtype(x, DType::Int64)};
}

}  // namespace gs::shapes
