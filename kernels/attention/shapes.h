// The shape rules of the CPU's attention kernels, which are in flash_simd.cpp.
//
// Their entries are under "Dropout and attention" in ops.yaml. runtime/composites/attention.cpp
// decides when they are used.
#pragma once

#include <array>

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks tensors of [batch, length, heads, depth], and a bias that broadcasts to the scores. It
// gives the result, and the two statistics of each softmax as [batch, heads, 2, queries]. Both have
// the compute dtype of `query`.
std::array<Meta, 2> attended(const Tensor& query, const Tensor& key, const Tensor& value,
                             const Tensor& bias);
// Checks the same and what `attended` gave, and gives the gradients of the query, key and value.
std::array<Meta, 3> attention_gradients(const Tensor& gradient, const Tensor& query,
                                        const Tensor& key, const Tensor& value, const Tensor& bias,
                                        const Tensor& result, const Tensor& statistics);

}  // namespace gs::shapes
