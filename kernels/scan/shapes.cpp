// The shape rules of scans, such as cumulative sums.
#include "kernels/scan/shapes.h"

namespace gs::shapes {

Meta running(const Tensor& x, int64_t axis) {
  normalize_axis(axis, x.ndim());
  return {x.shape(), is_float(x.dtype()) ? x.dtype() : DType::Int64};
}

}  // namespace gs::shapes
