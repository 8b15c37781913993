// The shape rules of ops that copy, fill, join or split tensors.
#include "kernels/copy/shapes.h"
#include "runtime/base/message.h"
#include "runtime/tensor/memory_order.h"
#include "runtime/tensor/numbers.h"

namespace gs::shapes {
namespace {

// Each piece costs a tensor even when it is empty, so their number needs a limit of its own.
constexpr int64_t kMaxPieces = int64_t{1} << 24;

DType common_dtype(const TensorList& tensors) {
  if (tensors.empty()) fail<ValueError>("needs at least one tensor");
  DType dtype = tensors[0].dtype();
  for (const Tensor& tensor : tensors) dtype = promote_types(dtype, tensor.dtype());
  return dtype;
}

size_t existing_axis(const Tensor& x, int64_t axis) {
  if (x.ndim() == 0) fail<ValueError>("a 0-d tensor has no axis {}", axis);
  return normalize_axis(axis, x.ndim());
}

std::vector<Meta> repeated(const Meta& piece, int64_t count) {
  if (count > kMaxPieces) fail<ValueError>("at most {} pieces, got {}", kMaxPieces, count);
  return {static_cast<size_t>(count), piece};
}

}  // namespace

Meta concatenated(const TensorList& x, int64_t axis) {
  const DType dtype = common_dtype(x);
  const size_t along = existing_axis(x[0], axis);
  Dims shape = x[0].shape();
  for (size_t i = 1; i < x.size(); ++i) {
    Dims other = x[i].shape();
    if (other.size() == shape.size()) other[along] = shape[along];
    if (other != shape) {
      fail<ValueError>("tensors 0 and {} have shapes {} and {}, which differ off axis {}", i,
                       x[0].shape(), x[i].shape(), axis);
    }
    shape[along] += x[i].shape()[along];
    checked_numel(shape);
  }
  return {shape, dtype};
}

Meta stacked(const TensorList& x, int64_t axis) {
  const DType dtype = common_dtype(x);
  const Dims& each = x[0].shape();
  for (size_t i = 1; i < x.size(); ++i) {
    if (x[i].shape() != each) {
      fail<ValueError>("tensors 0 and {} have different shapes, {} and {}", i, each, x[i].shape());
    }
  }
  const int64_t* const gap = each.begin() + normalize_axis(axis, each.size() + 1);
  Meta meta{{each.begin(), gap}, dtype};
  meta.shape.push_back(static_cast<int64_t>(x.size()));
  meta.shape.append(gap, each.end());
  return meta;
}

std::vector<Meta> pieces(const Tensor& x, const Ints& num_or_sections, int64_t axis) {
  const size_t along = existing_axis(x, axis);
  const int64_t size = x.shape()[along];
  Meta piece = same_as(x);
  if (num_or_sections.is_bare()) {
    const int64_t count = num_or_sections[0];
    if (count < 1 || size % count != 0) {
      fail<ValueError>("axis {} of size {} does not divide into {} equal parts", axis, size, count);
    }
    piece.shape[along] = size / count;
    return repeated(piece, count);
  }
  int64_t left = size;
  int open = 0;
  bool valid = !num_or_sections.empty();
  for (const int64_t section : num_or_sections) {
    if (section == -1) {
      ++open;
    } else if (section < 0 || section > left) {
      valid = false;
    } else {
      left -= section;
    }
  }
  if (!valid || open > 1 || (open == 0 && left != 0)) {
    fail<ValueError>("sections {} do not add up to the size {} of axis {}; one of them may be -1",
                     num_or_sections, size, axis);
  }
  std::vector<Meta> metas;
  for (const int64_t section : num_or_sections) {
    piece.shape[along] = section == -1 ? left : section;
    metas.push_back(piece);
  }
  return metas;
}

std::vector<Meta> unstacked(const Tensor& x, int64_t axis) {
  const int64_t* const along = x.shape().begin() + existing_axis(x, axis);
  Meta piece{{x.shape().begin(), along}, x.dtype()};
  piece.shape.append(along + 1, x.shape().end());
  return repeated(piece, *along);
}

Crossing overwritten(const Tensor& x, const Tensor& value) {
  check_broadcasts(value.shape(), x.shape());
  return {same_as(x), x.place()};
}

Ordered converted(const Tensor& x, DType dtype) {
  return {{x.shape(), dtype}, x.is_contiguous() ? Dims() : memory_order(x.array().geometry())};
}

Meta filled(const Tensor& x, Scalar value) {
  check_fits(value, x.dtype());
  return same_as(x);
}

}  // namespace gs::shapes
