// The shape rules of the normalization kernels.
#include "kernels/norm/shapes.h"

#include "runtime/base/message.h"

namespace gs::shapes {
namespace {

void check_per_channel(const Tensor& x, std::initializer_list<const Tensor*> vectors) {
  for (const Tensor* each : vectors) {
    if (each->defined() && each->shape() != Dims{x.shape()[1]}) {
      fail<ValueError>("needs one value for each of {} channels, got shape {}", x.shape()[1],
                       each->shape());
    }
  }
}

}  // namespace

std::array<Ordered, 2> normalized(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  int64_t groups, bool across_samples) {
  const Dims& shape = x.shape();
  if (shape.size() != 3 || x.numel() == 0 || groups <= 0 || shape[1] % groups != 0) {
    fail<ValueError>("cannot normalize shape {} in {} groups", shape, groups);
  }
  check_per_channel(x, {&weight, &bias});
  const Meta statistics{{across_samples ? groups : shape[0] * groups, 4}, DType::Float32};
  return {in_layout_of(x, same_as(x)), Ordered{statistics}};
}

std::array<Ordered, 3> normalization_gradients(const Tensor& gradient, const Tensor& x,
                                               const Tensor& weight, const Tensor& statistics,
                                               int64_t groups, bool across_samples) {
  const auto [whole, kept] = normalized(x, weight, {}, groups, across_samples);
  if (gradient.shape() != whole.shape || statistics.shape() != kept.shape) {
    fail<ValueError>("needs a gradient of shape {} and statistics of shape {}", whole.shape,
                     kept.shape);
  }
  const Ordered per_channel{{{x.shape()[1]}, DType::Float32}};
  return {whole, per_channel, per_channel};
}

Ordered scaled_channels(const Tensor& x, const Tensor& centre, const Tensor& factor,
                        const Tensor& bias) {
  if (x.ndim() != 3) fail<ValueError>("needs three axes, got shape {}", x.shape());
  check_per_channel(x, {&centre, &factor, &bias});
  return in_layout_of(x, same_as(x));
}

}  // namespace gs::shapes
