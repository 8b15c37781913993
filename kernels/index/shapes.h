// The shape rules of ops that index with arrays, masks or class labels.
#pragma once

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Gives the shape of the selection `x[indices]`, with the dtype of `x`. This rule and the next
// three check that the indices fit the axes and broadcast together. They read any masks, and so may
// wait for a GPU. selection.h explains `axes` and `in_front`.
Meta taken(const Tensor& x, const TensorList& indices, const Ints& axes, bool in_front);
// Checks that `value` broadcasts to the selection and, if it `adds`, is not of a higher kind than
// `x`. It gives the shape and dtype of `x`, and says whether the selection has any element.
Update put(const Tensor& x, const TensorList& indices, const Tensor& value, const Ints& axes,
           bool in_front, bool adds);
// Checks that `values` broadcasts to the selection from a tensor of `shape`, and gives that shape
// with the dtype of `values`.
Meta scatter_add(const Tensor& values, const TensorList& indices, const Ints& shape,
                 const Ints& axes, bool in_front);
// Checks that `x` is a matrix, and that the others are vectors of one length. It gives `rows` rows
// like those of `x`, in the dtype of their product with `weight`.
Meta gathered_sum(const Tensor& x, const Tensor& weight, const Tensor& sources,
                  const Tensor& destinations, int64_t rows);
// Gives one bool for each index tuple, in a shape that broadcasts to the selection.
Meta per_pick(const TensorList& indices, const Ints& shape, const Ints& axes, bool in_front);
// Checks that `label` has the shape of `x` with size 1 along `axis`, and gives that shape with the
// dtype of `x`.
Meta picked(const Tensor& x, const Tensor& label, int64_t axis);
// The reverse of `picked`. It checks that `values` and `label` both have `shape` with size 1 along
// `axis`, and gives `shape` with the dtype of `values`.
Meta placed(const Tensor& values, const Tensor& label, const Ints& shape, int64_t axis);
// Checks that `label` has `shape` with size 1 along `axis`, and gives a bool for each label.
Meta label_mask(const Tensor& label, const Ints& shape, int64_t axis);

}  // namespace gs::shapes
