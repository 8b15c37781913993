// Shape inference for `kernel` entries: the functions that an `infer` key may call.
// They check the arguments and, with two exceptions, read only metadata, so all devices share them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace gs::shapes {

Meta same_as(const Tensor& x);
Meta with_dtype(const Tensor& x, DType dtype);
// Like `x`, after checking the axes.
Meta along(const Tensor& x, const std::optional<Ints>& axis);
// Like `x`, which `other` must match.
Meta pair_along(const Tensor& x, const Tensor& other, const std::optional<Ints>& axis);
// Like `x`, to whose shape `value` must broadcast. It may be on another place.
Crossing overwritten(const Tensor& x, const Tensor& value);
Meta filled(const Tensor& x, Scalar value);

// With no dtype, the default float.
Meta created(const Ints& shape, const std::optional<DType>& dtype);
Meta created_float(const Ints& shape, const std::optional<DType>& dtype);
Meta created_full(const Ints& shape, Scalar value, const std::optional<DType>& dtype);
Meta created_uniform(const Ints& shape, const std::optional<DType>& dtype, double low, double high);
Meta created_normal(const Ints& shape, const std::optional<DType>& dtype, double mean,
                    double deviation);
// Integers from `low` up to `high`, which the dtype must be able to hold.
Meta created_integers(const Ints& shape, const std::optional<DType>& dtype, int64_t low,
                      int64_t high);
Meta range(Scalar start, Scalar end, Scalar step, const std::optional<DType>& dtype);
// The int64 below the one value of `end`, which this reads.
Meta range_to(const Tensor& end);
// An int64 for each time that one of `size` items is repeated. One count serves all items.
Meta repetitions(const Ints& counts, int64_t size);

Meta reduced(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
// Sums and products of bools and integers are int64.
Meta accumulated(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
// Refuses an empty axis, which has no maximum.
Meta extremum(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
Meta extremum_index(const Tensor& x, const std::optional<int64_t>& axis, bool keepdim, DType dtype);
Meta summed_to(const Tensor& x, const Ints& shape);

Meta matrix_product(const Tensor& x, const Tensor& y, const Tensor& bias, bool transpose_x,
                    bool transpose_y);

// Sums and products so far: as `accumulated`, but of the same shape.
Meta running(const Tensor& x, int64_t axis);
// int64, with `count` along the axis, which is at most what `x` has there.
Meta positions_along(const Tensor& x, int64_t axis, int64_t count);
Meta insertions(const Tensor& sorted, const Tensor& values);

// For convolutions, over [batch, channels, ...]. windows.h explains the arguments.
Meta convolved(const Tensor& x, const Tensor& weight, const Tensor& bias, const Ints& stride,
               const Padding& padding, const Ints& dilation, int64_t groups);
// The input of a convolution whose result is like `y`: of this size, or the least plus `extra`.
Meta unconvolved(const Tensor& y, const Tensor& weight, const std::optional<Ints>& size,
                 const Ints& extra, const Ints& stride, const Padding& padding,
                 const Ints& dilation, int64_t groups);
// The weight of a convolution from `x` to `y`.
Meta filters(const Tensor& x, const Tensor& y, const Ints& size, const Ints& stride,
             const Padding& padding, const Ints& dilation, int64_t groups);
Meta unfolded(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
              const Ints& dilation);
Meta folded(const Tensor& columns, const Ints& input, const Ints& size, const Ints& stride,
            const Padding& padding, const Ints& dilation);

// For pools, over [batch, channels, ...].
Meta pooled(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
            std::string_view rule);
Meta pooled_positions(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
                      std::string_view rule);
// The same as `pooled`, for values that must have the shape of `x`.
Meta pooled_beside(const Tensor& values, const Tensor& x, const Ints& size, const Ints& stride,
                   const Padding& padding, std::string_view rule);
// Of this shape, whose pool the values must be like.
Meta unpooled(const Tensor& values, const Ints& shape, const Ints& size, const Ints& stride,
              const Padding& padding, std::string_view rule);

Meta concatenated(const TensorList& x, int64_t axis);
Meta stacked(const TensorList& x, int64_t axis);
std::vector<Meta> pieces(const Tensor& x, const Ints& num_or_sections, int64_t axis);
std::vector<Meta> unstacked(const Tensor& x, int64_t axis);

// `label` has the shape of `x` with size 1 along the axis.
Meta picked(const Tensor& x, const Tensor& label, int64_t axis);
Meta placed(const Tensor& values, const Tensor& label, const Ints& shape, int64_t axis);

// For indexing with arrays. These read the masks. selection.h explains the arguments.
Meta taken(const Tensor& x, const TensorList& indices, const Ints& axes, bool in_front);
Update put(const Tensor& x, const TensorList& indices, const Tensor& value, const Ints& axes,
           bool in_front, bool adds);
Meta scatter_add(const Tensor& values, const TensorList& indices, const Ints& shape,
                 const Ints& axes, bool in_front);
// A bool for each pick, shaped so that it broadcasts to the selection.
Meta per_pick(const TensorList& indices, const Ints& shape, const Ints& axes, bool in_front);

}  // namespace gs::shapes
