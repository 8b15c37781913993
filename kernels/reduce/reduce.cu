// Sums, products and extremes.
#include <optional>

#include "kernels/devices/cuda/backend.h"
#include "kernels/loops/cuda/reduce.cuh"
#include "kernels/math/combine.h"
#include "runtime/tensor/numbers.h"

namespace gs::cuda::kernels {
namespace {

using Axes = std::optional<Ints>;

template <class Op, class T>
struct Plain {
  using State = T;

  __device__ static T identity() { return Op::template kIdentity<T>; }
  __device__ static T lift(T value, int64_t /*index*/) { return value; }
  __device__ static T combine(T a, T b) { return Op::combine(a, b); }
  __device__ T finish(T state) const {
    if constexpr (std::floating_point<T>) state /= divisor;
    return state;
  }

  T divisor;
};

template <class Op>
void reduce(const Array& x, AxisSet axes, const Array& out, int64_t divisor = 1) {
  visit_rows(x.dtype(), [&]<class Stored>(Stored, DType dtype) {
    using T = ComputeType<Stored>;
    reduce_axes<Stored>(Plain<Op, T>{static_cast<T>(divisor)}, x, dtype, axes, out);
  });
}

}  // namespace

void sum(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Sum>(x, normalize_axes(axis, x.ndim()), out);
}

void mean(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Sum>(x, normalize_axes(axis, x.ndim()), out,
              x.numel() / std::max<int64_t>(out.numel(), 1));
}

void prod(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Prod>(x, normalize_axes(axis, x.ndim()), out);
}

void max(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Max>(x, normalize_axes(axis, x.ndim()), out);
}

void min(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Min>(x, normalize_axes(axis, x.ndim()), out);
}

void sum_to(const Array& x, const Ints& shape, const Array& out) {
  reduce<Sum>(x, broadcast_axes(shape, x.ndim()), out);
}

}  // namespace gs::cuda::kernels

int64_t gs::cuda::count_set(const Array& mask) {
  const Array count({}, DType::Int64, mask.place());
  kernels::sum(mask, std::nullopt, false, count);
  return to_numbers(count)[0].integer();
}
