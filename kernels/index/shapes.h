// The shape rules of ops that index with arrays, masks or class labels.
#pragma once

#include "kernels/shapes/common.h"

namespace gs::shapes {

// For indexing with arrays. These read the masks. selection.h explains the arguments.
Meta taken(const Tensor& x, const TensorList& indices, const Ints& axes, bool in_front);
Update put(const Tensor& x, const TensorList& indices, const Tensor& value, const Ints& axes,
           bool in_front, bool adds);
Meta scatter_add(const Tensor& values, const TensorList& indices, const Ints& shape,
                 const Ints& axes, bool in_front);
// A bool for each pick, shaped so that it broadcasts to the selection.
Meta per_pick(const TensorList& indices, const Ints& shape, const Ints& axes, bool in_front);
// `label` has the shape of `x` with size 1 along the axis.
Meta picked(const Tensor& x, const Tensor& label, int64_t axis);
Meta placed(const Tensor& values, const Tensor& label, const Ints& shape, int64_t axis);

}  // namespace gs::shapes
