// Generated from the op registry. Do not edit.
// Every public op. Fused ones take a tensor or a plain number for each Operand.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string_view>

#include "runtime/tensor/tensor.h"

namespace gs::ops {

// Replaces negative values with zero.
Tensor relu(const Operand& x);
Tensor relu_(const Tensor& x);

}  // namespace gs::ops

namespace gs {
using namespace ops;
}
