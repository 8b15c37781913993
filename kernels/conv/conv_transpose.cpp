// The composite behind transposed convolutions, which are a convolution's input gradient plus a
// bias. It resolves "SAME" padding first, because here that depends on the size of the input,
// whereas `_conv_input_grad` would work it out from the size of its result.
#include "generated/ops_for_composites.h"
#include "kernels/conv/shapes.h"
#include "kernels/copy/as_dtype.h"

namespace gs::composites {

Tensor _conv_transpose_padded(const Tensor& x, const Tensor& weight, const Tensor& bias,
                              const Ints& stride, const Padding& padding, const Ints& extra,
                              const Ints& dilation, int64_t groups,
                              const std::optional<Ints>& size) {
  const Ints amounts = shapes::padding_amounts(x, weight, stride, padding, dilation, groups);
  if (!bias.defined())
    return ops::_conv_input_grad(x, weight, size, extra, stride, amounts, dilation, groups);
  // The bias is added before the result is rounded, except on a GPU, whose tensor cores need the
  // factors in half precision.
  const bool keeps_half = !x.place().is_cpu() && is_half(x.dtype()) &&
                          weight.dtype() == x.dtype() && bias.dtype() == x.dtype();
  const auto widened = [&](const Tensor& each) {
    return keeps_half ? each : as_dtype(each, compute_dtype(each.dtype()));
  };
  const Tensor wide = ops::_conv_input_grad(widened(x), widened(weight), size, extra, stride,
                                            amounts, dilation, groups);
  return as_dtype(ops::_add_per_channel(wide, bias),
                  promote_types(promote_types(x.dtype(), weight.dtype()), bias.dtype()));
}

}  // namespace gs::composites
