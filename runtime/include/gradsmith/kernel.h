// The API for the hand-written kernels and shape rules of a registry that `load_ops` builds.
//
// It is the names that are listed here, the shape rules in `gs::shapes`, and the types of an op's
// arguments, which tensor.h lists.
#pragma once

#include "kernels/attention/shapes.h"
#include "kernels/conv/shapes.h"
#include "kernels/copy/shapes.h"
#include "kernels/creation/shapes.h"
#include "kernels/index/shapes.h"
#include "kernels/matmul/shapes.h"
#include "kernels/norm/shapes.h"
#include "kernels/pool/shapes.h"
#include "kernels/random/shapes.h"
#include "kernels/reduce/shapes.h"
#include "kernels/scan/shapes.h"
#include "kernels/sort/shapes.h"
#include "runtime/base/error.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace gs {

using gs::Array;      // A tensor's data as a kernel gets it: strided, typed, and with no history.
using gs::ArrayList;  // The same for a `Tensor[]`.

using gs::copy_array;  // Copies one array into another, with broadcasting and conversion.
using gs::dense;  // An input as contiguous memory of a chosen dtype. It copies only if it must.
using gs::fill_array;
using gs::Staged;  // The same for a result. Call `finish()` once it is written.

using gs::compute_dtype;        // The dtype in which to compute: float32, float64 or int64.
using gs::visit_compute;        // Calls a generic lambda with a value of that C++ type.
using gs::visit_float_compute;  // The same for `float` and `double` only.

using gs::normalize_axis;  // Checks an axis, and counts a negative one from the end.
using gs::parallel_for;    // Runs pieces of a range on the library's thread pool.

using gs::Crossing;  // What a shape rule gives if the op takes inputs from several places.
using gs::Geometry;  // A shape, strides and an offset: what the function of a view maps.
using gs::Meta;      // What a shape rule gives: the shape and dtype of a result.
using gs::Update;    // What a shape rule gives if the op writes to a part that may be empty.

}  // namespace gs

namespace user {
using namespace ::gs;
}
