// `argmax` and `argmin` on the CPU.
#include <optional>

#include "kernels/loops/axis_split.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/element.h"

namespace gs::cpu::kernels {
namespace {

// Among equal extremes the first wins, and NaN counts as more extreme than any number.
template <bool Largest>
void find_extreme(const Array& x, const std::optional<int64_t>& axis, const Array& out) {
  const auto axes = axis ? std::optional<Ints>(*axis) : std::nullopt;
  const AxisSplit split(x.shape(), normalize_axes(axes, x.ndim()), true);
  const Array input = split.input(x, compute_dtype(x.dtype()));
  const Staged result(out, DType::Int64);
  visit_compute(x.dtype(), [&]<class T>(T) {
    parallel_for(split.outer(), kTaskElements / split.length(), [&](int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        const T* const row = input.data<T>() + r * split.length();
        int64_t best = 0;
        for (int64_t i = 1; i < split.length() && row[best] == row[best]; ++i) {
          if (!(Largest ? row[i] <= row[best] : row[i] >= row[best])) best = i;
        }
        result.data<int64_t>()[r] = best;
      }
    });
  });
  result.finish();
}

}  // namespace

void argmax(const Array& x, const std::optional<int64_t>& axis, bool /*keepdim*/, DType /*dtype*/,
            const Array& out) {
  find_extreme<true>(x, axis, out);
}

void argmin(const Array& x, const std::optional<int64_t>& axis, bool /*keepdim*/, DType /*dtype*/,
            const Array& out) {
  find_extreme<false>(x, axis, out);
}

}  // namespace gs::cpu::kernels
