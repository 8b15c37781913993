// The bodies of the entries that say `composite: builtin`. They call ops, as a formula would, but
// need more, such as a loop. Autograd follows the calls.
#pragma once

#include <string_view>

#include "runtime/tensor/tensor.h"

namespace gs::composites {

Tensor einsum(std::string_view equation, const TensorList& operands);

Tensor _broadcast_matmul(const Tensor& x, const Tensor& y, bool transpose_x, bool transpose_y);

Tensor _roll(const Tensor& x, const Ints& shifts, const Ints& axes);

Tensor _conv_transpose_padded(const Tensor& x, const Tensor& weight, const Tensor& bias,
                              const Ints& stride, const Padding& padding, const Ints& extra,
                              const Ints& dilation, int64_t groups,
                              const std::optional<Ints>& size);

Tensor _attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                  double dropout, bool causal, double scale);

}  // namespace gs::composites
