// The kernels that only move data, such as casts, fills, `concat` and `split`, for every device.
// They call the device's `copy` and `fill`, which are in copy.cu and
// kernels/devices/cpu/strided_access.h.
//
// Their entries are under "Copies and casts" and "Joining and splitting" in ops.yaml.
#include <optional>

#include "kernels/view/views.h"
#include "runtime/base/error.h"
#include "runtime/tensor/copy.h"

namespace gs::portable::kernels {
namespace {

// Calls `visit(piece, region)` for each piece, with the view of `whole` that it corresponds to
// along the axis. A piece that lacks the axis, as in `stack`, corresponds to one position along it.
template <class Visit>
void for_regions(const Array& whole, const ArrayList& pieces, int64_t axis, const Visit& visit) {
  if (whole.numel() == 0) return;
  const size_t along = normalize_axis(axis, whole.ndim());
  Geometry region = whole.geometry();
  for (const Array& piece : pieces) {
    const bool thin = piece.ndim() < whole.ndim();
    region.shape[along] = thin ? 1 : piece.shape()[along];
    visit(piece, whole.with_geometry(thin ? views::squeeze(region, Ints(along)) : region));
    region.offset += region.shape[along] * region.strides[along];
  }
}

}  // namespace

void assign(const Array& x, const Array& out) { copy_array(x, out); }

void cast(const Array& x, DType /*dtype*/, const Array& out) { copy_array(x, out); }

void overwrite(const Array& /*x*/, const Array& value, bool /*blocking*/, const Array& out) {
  copy_array(value, out);
}

void fill_with(const Array& /*x*/, Scalar value, const Array& out) { fill_array(out, value); }

void full(const Ints& /*shape*/, Scalar value, const std::optional<DType>& /*dtype*/,
          const Array& out) {
  fill_array(out, value);
}

// Throws ValueError unless every element of `condition` is true. It synchronizes with the device.
void require(const Array& condition, std::string_view what, const Array& out) {
  if (backend(condition.place().kind).count_set(condition) != condition.numel()) {
    throw ValueError(std::string(what));
  }
  copy_array(condition, out);
}

void join(const ArrayList& x, int64_t axis, const Array& out) {
  for_regions(out, x, axis,
              [](const Array& piece, const Array& region) { copy_array(piece, region); });
}

void unstack(const Array& x, int64_t axis, const ArrayList& out) {
  for_regions(x, out, axis,
              [](const Array& piece, const Array& region) { copy_array(region, piece); });
}

void split(const Array& x, const Ints& /*num_or_sections*/, int64_t axis, const ArrayList& out) {
  unstack(x, axis, out);
}

}  // namespace gs::portable::kernels
