// The bodies of the entries that say `composite: builtin`. They call ops, as a formula would, but
// need a loop. Autograd follows the calls.
#pragma once

#include <string_view>

#include "runtime/core/tensor.h"

namespace gs::composites {

Tensor einsum(std::string_view equation, const TensorList& operands);

Tensor _roll(const Tensor& x, const Ints& shifts, const Ints& axes);

Tensor _attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                  double dropout, bool causal, double scale);

}  // namespace gs::composites
