#include "kernels/shapes/windows.h"

#include "kernels/shapes/infer.h"
#include "runtime/base/message.h"

namespace gs::shapes {
namespace {

using math::WindowAxis;
using math::Windows;

// So that no product of two of them overflows.
constexpr int64_t kLargest = INT32_MAX;

size_t count_axes(const Dims& shape) {
  if (shape.size() < 3 || shape.size() > 5) {
    fail<ValueError>("needs a batch, channels and 1 to 3 further axes, got shape {}", shape);
  }
  return shape.size() - 2;
}

Dims for_each_axis(const Ints& given, size_t axes, const char* name, int64_t least,
                   int64_t most = kLargest) {
  if (given.size() != 1 && given.size() != axes) {
    fail<ValueError>("the {} must be one number or {}, got {}", name, axes, given);
  }
  for (const int64_t each : given) {
    if (each < least || each > most) {
      fail<ValueError>("the {} must be from {} to {}, got {}", name, least, most, given);
    }
  }
  return given.size() == axes ? Dims(given) : Dims(axes, given[0]);
}

WindowAxis& axis_of(Windows& windows, size_t axis, size_t axes) {
  return axes - axis == 1 ? windows.across : axes - axis == 2 ? windows.down : windows.deep;
}

int64_t reach(const WindowAxis& axis) { return (axis.size - 1) * axis.dilation + 1; }

// All but the counts.
Windows arranged(const Dims& shape, const Ints& size, const Ints& stride, const Padding& padding,
                 const Ints& dilation) {
  const size_t axes = count_axes(shape);
  const Dims sizes = for_each_axis(size, axes, "kernel size", 1);
  const Dims strides = for_each_axis(stride, axes, "stride", 1);
  const Dims dilations = for_each_axis(dilation, axes, "dilation", 1);
  const size_t sides = padding.amounts().size() == 2 * axes ? 2 : 1;
  const Dims amounts = for_each_axis(padding.amounts(), sides * axes, "padding", 0);
  checked_numel(sizes);
  Windows windows;
  for (size_t i = 0; i < axes; ++i) {
    WindowAxis& axis = axis_of(windows, i, axes);
    axis = {.input = shape[i + 2],
            .size = sizes[i],
            .stride = strides[i],
            .dilation = dilations[i],
            .before = amounts[sides * i],
            .after = amounts[sides * i + sides - 1]};
    if (!padding.is_same()) continue;
    const int64_t last_start = (WindowAxis::rounded_up(axis.input, axis.stride) - 1) * axis.stride;
    const int64_t total = std::max<int64_t>(last_start + reach(axis) - axis.input, 0);
    axis.before = total / 2;
    axis.after = total - axis.before;
  }
  return windows;
}

void count_windows(Windows& windows, const Dims& shape, bool rounds_up) {
  for (WindowAxis* axis : {&windows.deep, &windows.down, &windows.across}) {
    const int64_t padded = axis->input + axis->before + axis->after;
    const int64_t slack = padded - reach(*axis) + (rounds_up ? axis->stride - 1 : 0);
    if (slack < 0) {
      fail<ValueError>(
          "a window that spans {} does not fit in an axis of {} with its padding; the "
          "input has the sizes {}",
          reach(*axis), padded, spatial(shape));
    }
    axis->count = slack / axis->stride + 1;
    if (rounds_up && axis->position(axis->count - 1, 0) >= axis->input) --axis->count;
  }
  checked_numel({windows.deep.count, windows.down.count, windows.across.count});
}

Dims with_counts(int64_t batch, int64_t channels, const Windows& windows, size_t axes) {
  const Dims counts{windows.deep.count, windows.down.count, windows.across.count};
  Dims shape{batch, channels};
  shape.append(counts.end() - axes, counts.end());
  return shape;
}

void check_weight(const Tensor& x, const Tensor& weight, int64_t groups) {
  count_axes(x.shape());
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

void check_same(const Dims& given, const Dims& expected) {
  if (given != expected) fail<ValueError>("expected shape {}, got {}", expected, given);
}

}  // namespace

Windows sliding_windows(const Dims& shape, const Ints& size, const Ints& stride,
                        const Padding& padding, const Ints& dilation) {
  Windows windows = arranged(shape, size, stride, padding, dilation);
  count_windows(windows, shape, false);
  return windows;
}

Windows pool_windows(const Dims& shape, const Ints& size, const Ints& stride,
                     const Padding& padding, std::string_view rule) {
  const size_t axes = count_axes(shape);
  if (numel_of(spatial(shape)) == 0) fail<ValueError>("cannot pool the sizes {}", spatial(shape));
  Windows windows;
  if (rule == "adaptive") {
    const Dims counts = for_each_axis(size, axes, "output size", 1);
    for (size_t i = 0; i < axes; ++i) {
      checked_numel({shape[i + 2], counts[i], 2});
      axis_of(windows, i, axes) = {.input = shape[i + 2], .count = counts[i], .adaptive = true};
    }
    return windows;
  }
  if (rule != "floor" && rule != "ceil") fail<ValueError>("there is no rule '{}'", rule);
  windows = arranged(shape, size, stride, padding, 1);
  for (const WindowAxis& axis : {windows.deep, windows.down, windows.across}) {
    if (std::max(axis.before, axis.after) >= axis.size) {
      fail<ValueError>("the padding must be less than the kernel size, got {} and {}",
                       padding.amounts(), size);
    }
  }
  count_windows(windows, shape, rule == "ceil");
  return windows;
}

Ints padding_amounts(const Tensor& x, const Tensor& weight, const Ints& stride,
                     const Padding& padding, const Ints& dilation, int64_t groups) {
  if (!padding.is_same()) return padding.amounts();
  check_weight(x, weight, groups);
  Windows windows = arranged(x.shape(), spatial(weight.shape()), stride, padding, dilation);
  const size_t axes = x.ndim() - 2;
  Dims amounts;
  for (size_t i = 0; i < axes; ++i) {
    amounts.push_back(axis_of(windows, i, axes).before);
    amounts.push_back(axis_of(windows, i, axes).after);
  }
  return amounts;
}

Meta convolved(const Tensor& x, const Tensor& weight, const Tensor& bias, const Ints& stride,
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
  return created(with_counts(x.shape()[0], weight.shape()[0], windows, x.ndim() - 2), dtype);
}

Meta unconvolved(const Tensor& y, const Tensor& weight, const std::optional<Ints>& size,
                 const Ints& extra, const Ints& stride, const Padding& padding,
                 const Ints& dilation, int64_t groups) {
  check_weight(y, weight, groups);
  if (y.shape()[1] != weight.shape()[0]) {
    fail<ValueError>("the input has {} channels, but a weight of shape {} takes {}", y.shape()[1],
                     weight.shape(), weight.shape()[0]);
  }
  const size_t axes = y.ndim() - 2;
  const Ints kernel = spatial(weight.shape());
  const Dims extras = for_each_axis(extra, axes, "output padding", 0);
  const Dims sizes = size ? for_each_axis(*size, axes, "output size", 0, INT64_MAX) : Dims();
  Windows windows = arranged(y.shape(), kernel, stride, padding, dilation);
  Dims shape{y.shape()[0], checked_numel({weight.shape()[1], groups})};
  for (size_t i = 0; i < axes; ++i) {
    const WindowAxis& axis = axis_of(windows, i, axes);
    checked_numel({axis.input, axis.stride, 4});
    const int64_t least = (axis.input - 1) * axis.stride + reach(axis) - axis.before - axis.after;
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
  if (const Dims back = with_counts(shape[0], y.shape()[1], windows, axes); back != y.shape()) {
    fail<ValueError>("an output of the sizes {} belongs to an input of {}, not of {}",
                     spatial(shape), spatial(back), spatial(y.shape()));
  }
  return created(shape, promote_types(y.dtype(), weight.dtype()));
}

Meta filters(const Tensor& x, const Tensor& y, const Ints& size, const Ints& stride,
             const Padding& padding, const Ints& dilation, int64_t groups) {
  const Windows windows = sliding_windows(x.shape(), size, stride, padding, dilation);
  count_axes(y.shape());
  check_same(y.shape(), with_counts(x.shape()[0], y.shape()[1], windows, x.ndim() - 2));
  if (groups < 1 || x.shape()[1] % groups != 0 || y.shape()[1] % groups != 0) {
    fail<ValueError>("{} groups do not divide the channels of {} and {}", groups, x.shape(),
                     y.shape());
  }
  Dims shape{y.shape()[1], x.shape()[1] / groups};
  const Dims sizes = for_each_axis(size, x.ndim() - 2, "kernel size", 1);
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

Meta pooled(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
            std::string_view rule) {
  const Windows windows = pool_windows(x.shape(), size, stride, padding, rule);
  return created(with_counts(x.shape()[0], x.shape()[1], windows, x.ndim() - 2), x.dtype());
}

Meta pooled_positions(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
                      std::string_view rule) {
  return {pooled(x, size, stride, padding, rule).shape, DType::Int64};
}

Meta pooled_beside(const Tensor& values, const Tensor& x, const Ints& size, const Ints& stride,
                   const Padding& padding, std::string_view rule) {
  check_same(values.shape(), x.shape());
  return pooled(values, size, stride, padding, rule);
}

Meta unpooled(const Tensor& values, const Ints& shape, const Ints& size, const Ints& stride,
              const Padding& padding, std::string_view rule) {
  checked_numel(shape);
  const Windows windows = pool_windows(shape, size, stride, padding, rule);
  check_same(values.shape(), with_counts(shape[0], shape[1], windows, shape.size() - 2));
  return {shape, values.dtype()};
}

}  // namespace gs::shapes
