// Functions of tensors, their derivatives by autograd and by finite differences, and comparisons.
#pragma once

#include <functional>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace gs::testing {

using Function = std::function<TensorList(const TensorList&)>;
using Subset = std::vector<size_t>;

// A float64 vector that needs a gradient.
Tensor leaf(const std::vector<double>& values);
std::vector<double> values_of(const Tensor& tensor);
// Requires a float64 vector with these values, to rounding.
void require_values(const Tensor& actual, const std::vector<double>& expected);
// Requires the same shape and dtype, and values within `tolerance` times 1 + |expected|.
void require_close(const Tensor& actual, const Tensor& expected, double tolerance);
void require_close(const TensorList& actual, const TensorList& expected, double tolerance);

// Every subset but the empty one; of many inputs, each one alone and all together.
std::vector<Subset> subsets(size_t count);
Subset all_of(size_t count);

// Weights for the float results among these, the same ones in each run.
TensorList seeds_for(const TensorList& results);
TensorList joined(TensorList first, const TensorList& second);

// Maps f's `count` inputs, followed by its seeds, to the gradients of the subset. It records its
// backward pass if an argument needs a gradient, or if `always_records`.
Function gradient_of(Function f, size_t count, Subset subset, bool always_records = false);

// Requires autograd's gradient of `f` at a point to match finite differences for each subset.
void require_gradients(const Function& f, const TensorList& point,
                       const std::vector<Subset>& wanted);

}  // namespace gs::testing
