// The shape rules of sorts and searches.
#include "kernels/sort/shapes.h"
#include "runtime/base/message.h"

namespace gs::shapes {

Meta positions_along(const Tensor& x, int64_t axis, int64_t count, int64_t first) {
  const size_t along = normalize_axis(axis, x.ndim());
  Dims shape = x.shape();
  const int64_t length = shape.empty() ? 1 : shape[along];
  if (count < (shape.empty() ? 1 : 0) || first < 0 || count > length - first) {
    fail<ValueError>("cannot take {} of the {} values along axis {}", first + count, length, axis);
  }
  if (!shape.empty()) shape[along] = count;
  return {shape, DType::Int64};
}

Meta insertions(const Tensor& sorted, const Tensor& values) {
  const auto leading = [](const Tensor& x) { return Dims(x.shape().begin(), x.shape().end() - 1); };
  if (sorted.ndim() == 0 ||
      (sorted.ndim() > 1 && (values.ndim() == 0 || leading(sorted) != leading(values)))) {
    fail<ValueError>("needs one sorted vector, or one for each row of values; got shapes {} and {}",
                     sorted.shape(), values.shape());
  }
  promote_types(sorted.dtype(), values.dtype());
  return {values.shape(), DType::Int64};
}

}  // namespace gs::shapes
