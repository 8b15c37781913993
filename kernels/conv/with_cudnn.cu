// The CUDA kernels of convolution and its two gradients. They bring the operands into a form that
// cuDNN accepts, and call the portable kernels where it is absent or declines.
#include <algorithm>

#include "kernels/conv/conv.h"
#include "kernels/conv/shapes.h"
#include "kernels/devices/cuda/cudnn/convolution.h"
#include "kernels/devices/cuda/elements.cuh"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/memory_order.h"

namespace gs::cuda::kernels {
namespace {

using cudnn::Computes;
using cudnn::Convolution;

// The three arrays of a convolution, of which a call writes one.
struct Operands {
  const Array& x;
  const Array& weight;
  const Array& y;

  const Array& written(Computes computes) const {
    return computes == Computes::Output ? y : computes == Computes::InputGradient ? x : weight;
  }
};

// cuDNN has no 1-D convolution, so such an array gets a height of 1.
Convolution::Shape shape_for_cudnn(const Dims& shape) {
  if (shape.size() == 3) return {shape[0], shape[1], 1, shape[2]};
  Convolution::Shape padded{};
  std::copy(shape.begin(), shape.end(), padded.begin());
  return padded;
}

Convolution describe(Computes computes, const Operands& all, const math::Windows& windows,
                     bool accumulates) {
  const DType dtype = all.written(computes).dtype();
  // The result of the other two has the layout of the array that they convolve.
  const Array& model = computes == Computes::InputGradient ? all.y : all.x;
  Convolution c{.computes = computes,
                .dtype = dtype,
                .channels_last = shapes::has_channels_last(model),
                .accumulates = accumulates,
                .allows_tf32 = dtype == DType::Float32 && gpu::settings().allows_tf32,
                .axes = all.x.ndim() == 5 ? 3 : 2,
                .x = shape_for_cudnn(all.x.shape()),
                .weight = shape_for_cudnn(all.weight.shape()),
                .y = shape_for_cudnn(all.y.shape())};
  const std::array axes{windows.depth, windows.height, windows.width};
  for (int64_t i = 0; i < c.axes; ++i) {
    const math::WindowAxis& axis = axes[3 - c.axes + i];
    c.stride[i] = axis.stride;
    c.dilation[i] = axis.dilation;
    c.before[i] = axis.before;
    // Few engines take uneven padding, and only the number of windows depends on that at the end.
    const int64_t room = axis.input + 2 * axis.before - shapes::window_rules::dilated_size(axis);
    c.after[i] = room >= 0 && room / axis.stride + 1 == axis.count ? axis.before : axis.after;
  }
  return c;
}

// Returns the array itself if cuDNN can use it, and otherwise new memory that it can.
Array usable_or_new(const Array& array, const Convolution& c) {
  const Dims order = c.channels_last ? shapes::channels_last_order(array.ndim()) : Dims();
  const bool is_usable = array.dtype() == c.dtype && permuted(array, order).is_contiguous() &&
                         is_aligned(pointer<void>(array), cudnn::kAlignment);
  return is_usable ? array : allocate_in_order(array.shape(), c.dtype, array.place(), order);
}

// Computes one of the operands by cuDNN, and returns whether that worked.
bool try_cudnn(Computes computes, const Operands& all, const Array& bias, const Ints& stride,
               const Padding& padding, const Ints& dilation) {
  const Array& out = all.written(computes);
  // cuDNN refuses empty tensors, and not all of its engines can index beyond 32 bits.
  const auto [least, most] = std::minmax({all.x.numel(), all.weight.numel(), all.y.numel()});
  if (!gpu::settings().uses_cudnn || least == 0 || most > INT32_MAX || is_float8(out.dtype())) {
    return false;
  }
  const math::Windows windows = shapes::sliding_windows(
      all.x.shape(), shapes::spatial(all.weight.shape()), stride, padding, dilation);
  const Convolution c = describe(computes, all, windows, bias.defined());
  Device& device = Device::use(out.place());
  if (!cudnn::accepts(device, c)) return false;

  const auto prepared = [&](const Array& given) {
    Array array = usable_or_new(given, c);
    if (&given != &out) copy_array(given, array);
    return array;
  };
  const Array x = prepared(all.x);
  const Array weight = prepared(all.weight);
  const Array y = prepared(all.y);
  if (bias.defined()) {
    // cuDNN adds its sums to the bias, which moves no more memory than adding that afterwards.
    Geometry by_channel{Dims(y.ndim() - 1, 1), Dims(y.ndim() - 1, 0), bias.geometry().offset};
    by_channel.shape[0] = bias.numel();
    by_channel.strides[0] = bias.strides()[0];
    copy_array(bias.with_geometry(by_channel), y);
  }
  if (!cudnn::run(device, c, pointer<void>(x), pointer<void>(weight), pointer<void>(y))) {
    return false;
  }
  copy_array(Operands{x, weight, y}.written(computes), out);
  return true;
}

}  // namespace

void convolve(const Array& x, const Array& weight, const Array& bias, const Ints& stride,
              const Padding& padding, const Ints& dilation, int64_t groups, const Array& out) {
  if (try_cudnn(Computes::Output, {x, weight, out}, bias, stride, padding, dilation)) return;
  portable::kernels::convolve(x, weight, bias, stride, padding, dilation, groups, out);
}

void conv_input_grad(const Array& y, const Array& weight, const std::optional<Ints>& size,
                     const Ints& extra, const Ints& stride, const Padding& padding,
                     const Ints& dilation, int64_t groups, const Array& out) {
  if (try_cudnn(Computes::InputGradient, {out, weight, y}, {}, stride, padding, dilation)) return;
  portable::kernels::conv_input_grad(y, weight, size, extra, stride, padding, dilation, groups,
                                     out);
}

void conv_weight_grad(const Array& x, const Array& y, const Ints& size, const Ints& stride,
                      const Padding& padding, const Ints& dilation, int64_t groups,
                      const Array& out) {
  if (try_cudnn(Computes::WeightGradient, {x, out, y}, {}, stride, padding, dilation)) return;
  portable::kernels::conv_weight_grad(x, y, size, stride, padding, dilation, groups, out);
}

}  // namespace gs::cuda::kernels
