// The shape rules of max and average pools.
#include "kernels/pool/shapes.h"
#include "runtime/base/message.h"

namespace gs::shapes {
namespace {

using math::WindowAxis;
using math::Windows;
using namespace window_rules;

}  // namespace

Windows pool_windows(const Dims& shape, const Ints& size, const Ints& stride,
                     const Padding& padding, std::string_view rule) {
  const size_t axes = spatial_rank(shape);
  if (numel_of(spatial(shape)) == 0) fail<ValueError>("cannot pool the sizes {}", spatial(shape));
  Windows windows;
  if (rule == "adaptive") {
    const Dims counts = per_axis(size, axes, "output size", 1);
    for (size_t i = 0; i < axes; ++i) {
      checked_numel({shape[i + 2], counts[i], 2});
      axis_of(windows, i, axes) = {.input = shape[i + 2], .count = counts[i], .adaptive = true};
    }
    return windows;
  }
  if (rule != "floor" && rule != "ceil") fail<ValueError>("there is no rule '{}'", rule);
  windows = make_windows(shape, size, stride, padding, 1);
  for (const WindowAxis& axis : {windows.depth, windows.height, windows.width}) {
    if (std::max(axis.before, axis.after) >= axis.size) {
      fail<ValueError>("the padding must be less than the kernel size, got {} and {}",
                       padding.amounts(), size);
    }
  }
  count_windows(windows, shape, rule == "ceil");
  return windows;
}

Ordered pooled(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
               std::string_view rule) {
  const Windows windows = pool_windows(x.shape(), size, stride, padding, rule);
  return in_layout_of(
      x, created(output_shape(x.shape()[0], x.shape()[1], windows, x.ndim() - 2), x.dtype()));
}

Meta pooled_positions(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
                      std::string_view rule) {
  return {pooled(x, size, stride, padding, rule).shape, DType::Int64};
}

Meta pooled_beside(const Tensor& values, const Tensor& x, const Ints& size, const Ints& stride,
                   const Padding& padding, std::string_view rule) {
  check_same(values.shape(), x.shape());
  return {pooled(x, size, stride, padding, rule).shape, values.dtype()};
}

Ordered unpooled(const Tensor& values, const Ints& shape, const Ints& size, const Ints& stride,
                 const Padding& padding, std::string_view rule) {
  checked_numel(shape);
  const Windows windows = pool_windows(shape, size, stride, padding, rule);
  check_same(values.shape(), output_shape(shape[0], shape[1], windows, shape.size() - 2));
  return in_layout_of(values, {shape, values.dtype()});
}

}  // namespace gs::shapes
