// Splits a shape into [outer, length, inner].
#include "kernels/loops/axis_split.h"

#include "kernels/view/views.h"

namespace gs {

AxisSplit::AxisSplit(const Dims& shape, AxisSet axes, bool rows) {
  bool scattered = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (axes[axis]) {
      scattered = scattered || inner_ != 1;
      length_ *= shape[axis];
    } else {
      (length_ == 1 ? outer_ : inner_) *= shape[axis];
    }
  }
  if (!scattered && (!rows || inner_ == 1)) return;
  outer_ *= std::exchange(inner_, 1);
  for (const bool chosen : {false, true}) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axes[axis] == chosen) order_.push_back(static_cast<int64_t>(axis));
    }
  }
}

Array AxisSplit::arranged(const Array& array) const {
  return order_.empty() ? array : array.with_geometry(views::transpose(array.geometry(), order_));
}

AxisSet broadcast_axes(const Dims& shape, size_t rank) {
  const size_t lead = rank - shape.size();
  AxisSet axes;
  for (size_t axis = 0; axis < rank; ++axis) axes[axis] = axis < lead || shape[axis - lead] == 1;
  return axes;
}

}  // namespace gs
