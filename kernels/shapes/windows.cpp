// The arithmetic and the checks of sliding windows, which the shape rules of convolutions and pools
// share.
#include "kernels/shapes/windows.h"

#include "runtime/base/message.h"

namespace gs::shapes {

using math::WindowAxis;
using math::Windows;

namespace window_rules {

size_t spatial_rank(const Dims& shape) {
  if (shape.size() < 3 || shape.size() > 5) {
    fail<ValueError>("needs a batch, channels and 1 to 3 further axes, got shape {}", shape);
  }
  return shape.size() - 2;
}

Dims per_axis(const Ints& given, size_t axes, const char* name, int64_t least, int64_t most) {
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
  return axes - axis == 1 ? windows.width : axes - axis == 2 ? windows.height : windows.depth;
}

int64_t dilated_size(const WindowAxis& axis) { return (axis.size - 1) * axis.dilation + 1; }

Windows make_windows(const Dims& shape, const Ints& size, const Ints& stride,
                     const Padding& padding, const Ints& dilation) {
  const size_t axes = spatial_rank(shape);
  const Dims sizes = per_axis(size, axes, "kernel size", 1);
  const Dims strides = per_axis(stride, axes, "stride", 1);
  const Dims dilations = per_axis(dilation, axes, "dilation", 1);
  const size_t sides = padding.amounts().size() == 2 * axes ? 2 : 1;
  const Dims amounts = per_axis(padding.amounts(), sides * axes, "padding", 0);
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
    const int64_t last_start = (WindowAxis::ceil_div(axis.input, axis.stride) - 1) * axis.stride;
    const int64_t total = std::max<int64_t>(last_start + dilated_size(axis) - axis.input, 0);
    axis.before = total / 2;
    axis.after = total - axis.before;
  }
  return windows;
}

void count_windows(Windows& windows, const Dims& shape, bool rounds_up) {
  for (WindowAxis* axis : {&windows.depth, &windows.height, &windows.width}) {
    const int64_t padded = axis->input + axis->before + axis->after;
    const int64_t slack = padded - dilated_size(*axis) + (rounds_up ? axis->stride - 1 : 0);
    if (slack < 0) {
      fail<ValueError>(
          "a window that spans {} does not fit in an axis of {} with its padding; the "
          "input has the sizes {}",
          dilated_size(*axis), padded, spatial(shape));
    }
    axis->count = slack / axis->stride + 1;
    if (rounds_up && axis->position(axis->count - 1, 0) >= axis->input) --axis->count;
  }
  checked_numel({windows.depth.count, windows.height.count, windows.width.count});
}

Dims output_shape(int64_t batch, int64_t channels, const Windows& windows, size_t axes) {
  const Dims counts{windows.depth.count, windows.height.count, windows.width.count};
  Dims shape{batch, channels};
  shape.append(counts.end() - axes, counts.end());
  return shape;
}

void check_same(const Dims& given, const Dims& expected) {
  if (given != expected) fail<ValueError>("expected shape {}, got {}", expected, given);
}

}  // namespace window_rules

Windows sliding_windows(const Dims& shape, const Ints& size, const Ints& stride,
                        const Padding& padding, const Ints& dilation) {
  Windows windows = window_rules::make_windows(shape, size, stride, padding, dilation);
  window_rules::count_windows(windows, shape, false);
  return windows;
}

}  // namespace gs::shapes
