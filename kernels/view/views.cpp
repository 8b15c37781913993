// The geometry of views, apart from those of basic indexing.
#include "kernels/view/views.h"

#include <algorithm>

#include "runtime/base/message.h"

namespace gs::views {
namespace {

void append_axis(Geometry& geometry, int64_t size, int64_t stride) {
  geometry.shape.push_back(size);
  geometry.strides.push_back(stride);
}

// Replaces a -1 in `wanted` by the size that makes the number of elements match. A 0 becomes the
// input's size on that axis, unless the input is empty and there is no -1.
Dims resolve_shape(const Dims& from, const Ints& wanted) {
  const int64_t numel = numel_of(from);
  const bool open = std::find(wanted.begin(), wanted.end(), -1) != wanted.end();
  Dims shape = wanted;
  int64_t* unknown = nullptr;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1 && unknown == nullptr) {
      unknown = &shape[axis];
      *unknown = 1;
    } else if (shape[axis] < 0) {
      fail<ValueError>("shape {} may hold one -1 and no other negative size", wanted);
    } else if (shape[axis] == 0 && axis < from.size() && (numel != 0 || open)) {
      shape[axis] = from[axis];
    }
  }
  const int64_t known = checked_numel(shape);
  const bool fits = unknown != nullptr ? known != 0 && numel % known == 0 : known == numel;
  if (!fits) fail<ValueError>("cannot reshape {} ({} elements) to {}", from, numel, wanted);
  if (unknown != nullptr) *unknown = numel / known;
  return shape;
}

// Finds strides that show the elements of `x` in another shape, or nullopt if there are none. It
// works from the last axis, and splits each run of evenly strided input axes into new axes.
std::optional<Geometry> restride(const Geometry& x, const Dims& shape) {
  Geometry result = Geometry::contiguous(shape);
  result.offset = x.offset;
  if (x.is_contiguous()) return result;
  size_t next = x.shape.size();
  int64_t left = 1;
  int64_t stride = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (left % shape[axis] != 0) {
      --next;
      if (x.shape[next] == 1) continue;
      if (left == 1) {
        stride = x.strides[next];
      } else if (x.strides[next] != stride * left) {
        return std::nullopt;
      }
      left *= x.shape[next];
    }
    result.strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return result;
}

}  // namespace

Geometry identity(const Geometry& x) { return x; }

std::optional<Geometry> reshape(const Geometry& x, const Ints& shape) {
  return restride(x, resolve_shape(x.shape, shape));
}

std::optional<Geometry> flatten(const Geometry& x, int64_t start_axis, int64_t stop_axis) {
  const size_t first = normalize_axis(start_axis, x.shape.size());
  const size_t last = normalize_axis(stop_axis, x.shape.size());
  if (first > last) fail<ValueError>("start_axis {} is after stop_axis {}", start_axis, stop_axis);
  if (x.shape.empty()) return restride(x, {1});
  Dims shape(x.shape.begin(), x.shape.begin() + first);
  shape.push_back(numel_of({x.shape.begin() + first, x.shape.begin() + last + 1}));
  shape.append(x.shape.begin() + last + 1, x.shape.end());
  return restride(x, shape);
}

std::optional<Geometry> contiguous(const Geometry& x) {
  return x.is_contiguous() ? std::optional(x) : std::nullopt;
}

Geometry transpose(const Geometry& x, const Ints& perm) {
  if (perm.size() != x.shape.size()) {
    fail<ValueError>("perm {} must list each axis of shape {} once", perm, x.shape);
  }
  normalize_axes(perm, x.shape.size());
  Geometry result{{}, {}, x.offset};
  for (const int64_t axis : perm) {
    const size_t from = normalize_axis(axis, x.shape.size());
    append_axis(result, x.shape[from], x.strides[from]);
  }
  return result;
}

Geometry reverse_axes(const Geometry& x) {
  Geometry result = x;
  std::reverse(result.shape.begin(), result.shape.end());
  std::reverse(result.strides.begin(), result.strides.end());
  return result;
}

Geometry move_axes(const Geometry& x, const Ints& source, const Ints& destination) {
  if (source.size() != destination.size()) {
    fail<ValueError>("source {} and destination {} differ in length", source, destination);
  }
  const size_t rank = x.shape.size();
  const AxisSet moved = normalize_axes(source, rank);
  const AxisSet taken = normalize_axes(destination, rank);
  if (rank == 0) return x;
  Ints perm = Dims(rank, 0);
  for (size_t i = 0; i < source.size(); ++i) perm[normalize_axis(destination[i], rank)] = source[i];
  for (size_t to = 0, from = 0; to < rank; ++to) {
    if (taken[to]) continue;
    while (moved[from]) ++from;
    perm[to] = static_cast<int64_t>(from++);
  }
  return transpose(x, perm);
}

Geometry expand(const Geometry& x, const Ints& shape) {
  if (shape.size() < x.shape.size()) fail<ValueError>("cannot expand {} to {}", x.shape, shape);
  const size_t lead = shape.size() - x.shape.size();
  Geometry result{shape, Dims(shape.size(), 0), x.offset};
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    int64_t& size = result.shape[lead + axis];
    if (size == -1) size = x.shape[axis];
    if (size == x.shape[axis]) {
      result.strides[lead + axis] = x.strides[axis];
    } else if (x.shape[axis] != 1) {
      fail<ValueError>("cannot expand {} to {}", x.shape, shape);
    }
  }
  checked_numel(result.shape);
  return result;
}

Geometry squeeze(const Geometry& x, const std::optional<Ints>& axis) {
  const AxisSet axes = normalize_axes(axis, x.shape.size());
  Geometry result{{}, {}, x.offset};
  for (size_t i = 0; i < x.shape.size(); ++i) {
    if (!axes[i] || x.shape[i] != 1) append_axis(result, x.shape[i], x.strides[i]);
  }
  return result;
}

Geometry unsqueeze(const Geometry& x, const Ints& axis) {
  const size_t rank = x.shape.size() + axis.size();
  if (rank > kMaxRank) fail<ValueError>("a tensor has at most {} axes, got {}", kMaxRank, rank);
  const AxisSet added = normalize_axes(axis, rank);
  Geometry result{Dims(rank, 1), Dims(rank, 0), x.offset};
  for (size_t to = 0, from = 0; to < rank; ++to) {
    if (added[to]) continue;
    result.shape[to] = x.shape[from];
    result.strides[to] = x.strides[from++];
  }
  return result;
}

Geometry flip(const Geometry& x, const Ints& axis) {
  const AxisSet axes = normalize_axes(axis, x.shape.size());
  Geometry result = x;
  if (numel_of(x.shape) == 0) return result;
  for (size_t i = 0; i < x.shape.size(); ++i) {
    if (!axes[i]) continue;
    result.offset += (x.shape[i] - 1) * x.strides[i];
    result.strides[i] = -x.strides[i];
  }
  return result;
}

Geometry diagonal(const Geometry& x, int64_t offset, int64_t axis1, int64_t axis2) {
  if (x.shape.size() < 2) fail<ValueError>("a diagonal needs two axes, got shape {}", x.shape);
  const AxisSet axes = normalize_axes(Ints{axis1, axis2}, x.shape.size());
  const size_t down = normalize_axis(axis1, x.shape.size());
  const size_t across = normalize_axis(axis2, x.shape.size());
  const int64_t row = -std::clamp<int64_t>(offset, -x.shape[down], 0);
  const int64_t column = std::clamp<int64_t>(offset, 0, x.shape[across]);
  Geometry result{{}, {}, x.offset};
  for (size_t i = 0; i < x.shape.size(); ++i) {
    if (!axes[i]) append_axis(result, x.shape[i], x.strides[i]);
  }
  append_axis(result, std::min(x.shape[down] - row, x.shape[across] - column),
              x.strides[down] + x.strides[across]);
  if (numel_of(result.shape) > 0)
    result.offset += row * x.strides[down] + column * x.strides[across];
  return result;
}

Geometry expand_reduced(const Geometry& x, const Ints& shape, const std::optional<Ints>& axis) {
  checked_numel(shape);
  if (x.shape.size() == shape.size() || !axis || shape.empty()) return expand(x, shape);
  return expand(unsqueeze(x, *axis), shape);
}

std::optional<Geometry> strided(const Geometry& x, const Ints& shape, const Ints& strides,
                                int64_t offset) {
  if (!x.is_contiguous()) return std::nullopt;
  if (shape.size() != strides.size()) {
    fail<ValueError>("shape {} and strides {} differ in length", shape, strides);
  }
  Geometry result{shape, strides, x.offset};
  const bool empty = checked_numel(shape) == 0;
  __int128_t low = offset;
  __int128_t high = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (empty || shape[axis] == 1) result.strides[axis] = 0;
    (strides[axis] < 0 ? low : high) += __int128_t{shape[axis] - 1} * result.strides[axis];
  }
  if (empty) return result;
  if (low < 0 || high >= numel_of(x.shape)) {
    fail<ValueError>("shape {}, strides {} and offset {} reach outside {}", shape, strides, offset,
                     x.shape);
  }
  result.offset += offset;
  return result;
}

}  // namespace gs::views
