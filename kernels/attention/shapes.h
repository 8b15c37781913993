// The shape rules of the attention kernels: the CPU's in flash_simd.cpp, and CUDA's in
// attention.cu.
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

// Checks what `attended` does, and that the three tensors have one dtype and `dropout` is a
// probability. It gives the result in that dtype.
Meta attended_in_dtype(const Tensor& query, const Tensor& key, const Tensor& value,
                       const Tensor& mask, double dropout);
// Checks the same and the result's gradient, and gives the gradients of the query, key and value.
std::array<Meta, 3> attention_gradients_in_dtype(const Tensor& gradient, const Tensor& query,
                                                 const Tensor& key, const Tensor& value,
                                                 const Tensor& mask, double dropout);

}  // namespace gs::shapes
