// The shape rules of convolutions, `unfold` and `fold`.
#include "kernels/conv/shapes.h"
#include "runtime/base/message.h"

namespace gs::shapes {
namespace {

using math::WindowAxis;
using math::Windows;
using namespace window_rules;

void check_weight(const Tensor& x, const Tensor& weight, int64_t groups) {
  spatial_rank(x.shape());
  if (weight.ndim() != x.ndim()) {
    fail<ValueError>("the weight must have {} axes, got shape {}", x.ndim(), weight.shape());
  }
  if (groups < 1 || weight.shape()[0] % groups != 0) {
    fail<ValueError>(
        "'groups' must be positive and divide the first axis of the weight, got {} "
        "and shape {}",
        groups, weight.shape());
  }
}

}  // namespace

Ints padding_amounts(const Tensor& x, const Tensor& weight, const Ints& stride,
                     const Padding& padding, const Ints& dilation, int64_t groups) {
  if (!padding.is_same()) return padding.amounts();
  check_weight(x, weight, groups);
  Windows windows = make_windows(x.shape(), spatial(weight.shape()), stride, padding, dilation);
  const size_t axes = x.ndim() - 2;
  Dims amounts;
  for (size_t i = 0; i < axes; ++i) {
    amounts.push_back(axis_of(windows, i, axes).before);
    amounts.push_back(axis_of(windows, i, axes).after);
  }
  return amounts;
}

Ordered convolved(const Tensor& x, const Tensor& weight, const Tensor& bias, const Ints& stride,
                  const Padding& padding, const Ints& dilation, int64_t groups) {
  check_weight(x, weight, groups);
  if (x.shape()[1] != checked_numel({weight.shape()[1], groups})) {
    fail<ValueError>("the input has {} channels, but a weight of shape {} in {} group(s) takes {}",
                     x.shape()[1], weight.shape(), groups, weight.shape()[1] * groups);
  }
  const Windows windows =
      sliding_windows(x.shape(), spatial(weight.shape()), stride, padding, dilation);
  DType dtype = promote_types(x.dtype(), weight.dtype());
  if (bias.defined()) {
    if (bias.shape() != Dims{weight.shape()[0]}) {
      fail<ValueError>("the bias must have shape [{}], got {}", weight.shape()[0], bias.shape());
    }
    dtype = promote_types(dtype, bias.dtype());
  }
  return in_layout_of(
      x, created(output_shape(x.shape()[0], weight.shape()[0], windows, x.ndim() - 2), dtype));
}

Ordered unconvolved(const Tensor& y, const Tensor& weight, const std::optional<Ints>& size,
                    const Ints& extra, const Ints& stride, const Padding& padding,
                    const Ints& dilation, int64_t groups) {
  check_weight(y, weight, groups);
  if (y.shape()[1] != weight.shape()[0]) {
    fail<ValueError>("the input has {} channels, but a weight of shape {} takes {}", y.shape()[1],
                     weight.shape(), weight.shape()[0]);
  }
  const size_t axes = y.ndim() - 2;
  const Ints kernel = spatial(weight.shape());
  const Dims extras = per_axis(extra, axes, "output padding", 0);
  const Dims sizes = size ? per_axis(*size, axes, "output size", 0, INT64_MAX) : Dims();
  Windows windows = make_windows(y.shape(), kernel, stride, padding, dilation);
  Dims shape{y.shape()[0], checked_numel({weight.shape()[1], groups})};
  for (size_t i = 0; i < axes; ++i) {
    const WindowAxis& axis = axis_of(windows, i, axes);
    checked_numel({axis.input, axis.stride, 4});
    const int64_t least =
        (axis.input - 1) * axis.stride + dilated_size(axis) - axis.before - axis.after;
    shape.push_back(size ? sizes[i] : least + extras[i]);
    if (!size && (shape.back() < 1 || extras[i] >= axis.stride)) {
      fail<ValueError>(
          "the output padding must be less than the stride, and the padding must "
          "leave a result; got {}, {} and {}",
          extra, stride, padding.amounts());
    }
  }
  checked_numel(shape);
  windows = sliding_windows(shape, kernel, stride, padding, dilation);
  if (const Dims back = output_shape(shape[0], y.shape()[1], windows, axes); back != y.shape()) {
    fail<ValueError>("an output of the sizes {} belongs to an input of {}, not of {}",
                     spatial(shape), spatial(back), spatial(y.shape()));
  }
  return in_layout_of(y, created(shape, promote_types(y.dtype(), weight.dtype())));
}

Meta filters(const Tensor& x, const Tensor& y, const Ints& size, const Ints& stride,
             const Padding& padding, const Ints& dilation, int64_t groups) {
  const Windows windows = sliding_windows(x.shape(), size, stride, padding, dilation);
  spatial_rank(y.shape());
  check_same(y.shape(), output_shape(x.shape()[0], y.shape()[1], windows, x.ndim() - 2));
  if (groups < 1 || x.shape()[1] % groups != 0 || y.shape()[1] % groups != 0) {
    fail<ValueError>("{} groups do not divide the channels of {} and {}", groups, x.shape(),
                     y.shape());
  }
  Dims shape{y.shape()[1], x.shape()[1] / groups};
  const Dims sizes = per_axis(size, x.ndim() - 2, "kernel size", 1);
  shape.append(sizes.begin(), sizes.end());
  return created(shape, promote_types(x.dtype(), y.dtype()));
}

Meta unfolded(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
              const Ints& dilation) {
  const Windows windows = sliding_windows(x.shape(), size, stride, padding, dilation);
  const int64_t rows = checked_numel({x.shape()[1], windows.taps()});
  return created({x.shape()[0], rows, windows.count()}, x.dtype());
}

Meta folded(const Tensor& columns, const Ints& input, const Ints& size, const Ints& stride,
            const Padding& padding, const Ints& dilation) {
  if (columns.ndim() != 3) fail<ValueError>("needs three axes, got shape {}", columns.shape());
  Dims shape{columns.shape()[0], 1};
  shape.append(input.begin(), input.end());
  checked_numel(shape);
  const Windows windows = sliding_windows(shape, size, stride, padding, dilation);
  shape[1] = columns.shape()[1] / windows.taps();
  if (columns.shape()[1] % windows.taps() != 0 || columns.shape()[2] != windows.count()) {
    fail<ValueError>("shape {} does not hold {} windows of {} elements for each channel",
                     columns.shape(), windows.count(), windows.taps());
  }
  return created(shape, columns.dtype());
}

}  // namespace gs::shapes
