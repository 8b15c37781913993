// The composite behind `roll`. For each axis in turn, it cuts the tensor in two and swaps the
// parts.
#include "generated/ops_for_composites.h"
#include "runtime/base/message.h"

namespace gs::composites {

Tensor _roll(const Tensor& x, const Ints& shifts, const Ints& axes) {
  if (shifts.size() != axes.size()) {
    fail<ValueError>("needs one shift for each of the axes {}, got {}", axes, shifts);
  }
  Tensor rolled = x;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = normalize_axis(axes[i], x.ndim());
    if (x.numel() <= 1) continue;
    const int64_t size = x.shape()[axis];
    const int64_t moved = (shifts[i] % size + size) % size;
    rolled = ops::concat({ops::narrow(rolled, axes[i], size - moved, moved),
                          ops::narrow(rolled, axes[i], 0, size - moved)},
                         axes[i]);
  }
  return rolled.is(x) ? ops::assign(x) : rolled;
}

}  // namespace gs::composites
