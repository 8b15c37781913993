// The shape rules of the CPU's normalization kernels.
#include "kernels/norm/shapes.h"

#include "runtime/base/message.h"

namespace gs::shapes {

std::array<Meta, 2> normalized(const Tensor& x, const Tensor& weight, const Tensor& bias,
                               int64_t groups, bool across_samples) {
  const Dims& shape = x.shape();
  if (shape.size() != 3 || x.numel() == 0 || groups <= 0 || shape[1] % groups != 0) {
    fail<ValueError>("cannot normalize shape {} in {} groups", shape, groups);
  }
  for (const Tensor* each : {&weight, &bias}) {
    if (each->defined() && each->shape() != Dims{shape[1]}) {
      fail<ValueError>("needs one value for each of {} channels, got shape {}", shape[1],
                       each->shape());
    }
  }
  return {{same_as(x), {{across_samples ? groups : shape[0] * groups, 4}, DType::Float32}}};
}

std::array<Meta, 3> normalization_gradients(const Tensor& gradient, const Tensor& x,
                                            const Tensor& weight, const Tensor& statistics,
                                            int64_t groups, bool across_samples) {
  const auto [whole, kept] = normalized(x, weight, {}, groups, across_samples);
  if (gradient.shape() != whole.shape || statistics.shape() != kept.shape) {
    fail<ValueError>("needs a gradient of shape {} and statistics of shape {}", whole.shape,
                     kept.shape);
  }
  const Meta per_channel{{x.shape()[1]}, DType::Float32};
  return {whole, per_channel, per_channel};
}

}  // namespace gs::shapes
