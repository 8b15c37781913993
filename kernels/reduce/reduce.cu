// Sums, means, products, maxima, minima, `argmax` and `argmin` on CUDA, as reducers for
// kernels/loops/cuda/reduce.cuh.
#include <optional>

#include "kernels/devices/cuda/backend.h"
#include "kernels/loops/cuda/reduce.cuh"
#include "kernels/math/combine.h"
#include "runtime/tensor/numbers.h"

namespace gs::cuda::kernels {
namespace {

using Axes = std::optional<Ints>;

// Reduces the values with `Op`. A float result is then divided by `divisor`, which gives a mean.
template <class Op, class T>
struct ValueReducer {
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
    reduce_axes<Stored>(ValueReducer<Op, T>{static_cast<T>(divisor)}, x, dtype, axes, out);
  });
}

// A sum of terms that are not the elements themselves. Its state needs a type of its own, since an
// element of the state's type would be taken for a partial sum.
template <class T>
struct TermsReducer {
  struct State {
    T sum;
  };

  __device__ static State identity() { return {0}; }
  __device__ static State combine(State a, State b) { return {a.sum + b.sum}; }
  __device__ T finish(State state) const { return state.sum; }
};

template <class T>
struct NanSumReducer : TermsReducer<T> {
  __device__ static typename TermsReducer<T>::State lift(T value, int64_t /*index*/) {
    return {value == value ? value : 0};
  }
};

template <class T>
struct SquaresReducer : TermsReducer<double> {
  __device__ static State lift(T value, int64_t /*index*/) {
    return {static_cast<double>(value) * static_cast<double>(value)};
  }
};

// Reduces floats with a reducer that lifts each value to a term of a sum.
template <template <class> class Reducer>
void sum_lifted(const Array& x, const Axes& axis, const Array& out) {
  visit_rows(x.dtype(), [&]<class Stored>(Stored, DType dtype) {
    if constexpr (std::floating_point<ComputeType<Stored>>) {
      reduce_axes<Stored>(Reducer<ComputeType<Stored>>(), x, dtype, normalize_axes(axis, x.ndim()),
                          out);
    }
  });
}

template <class T>
struct alignas(16) Candidate {
  T value;
  int64_t index;
};

// The reducer of argmax and argmin. Among equal extremes the first wins, and NaN counts as more
// extreme than any number.
template <class Op, class T>
struct ArgReducer {
  using State = Candidate<T>;

  __device__ static State identity() { return {Op::template kIdentity<T>, INT64_MAX}; }
  __device__ static State lift(T value, int64_t index) { return {value, index}; }
  __device__ static State combine(State a, State b) {
    const T best = Op::combine(a.value, b.value);
    const bool a_is_best = a.value == best || a.value != a.value;
    const bool b_is_best = b.value == best || b.value != b.value;
    return a_is_best && (!b_is_best || a.index < b.index) ? a : b;
  }
  __device__ int64_t finish(State state) const { return state.index; }
};

template <class Op>
void find_extreme(const Array& x, const std::optional<int64_t>& axis, const Array& out) {
  const AxisSet axes = normalize_axes(axis ? std::optional<Ints>(*axis) : std::nullopt, x.ndim());
  visit_rows(x.dtype(), [&]<class Stored>(Stored, DType dtype) {
    reduce_axes<Stored>(ArgReducer<Op, ComputeType<Stored>>(), x, dtype, axes, out);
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

void nansum(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  sum_lifted<NanSumReducer>(x, axis, out);
}

void sum_squares(const Array& x, const Axes& axis, bool /*keepdim*/, DType /*dtype*/,
                 const Array& out) {
  sum_lifted<SquaresReducer>(x, axis, out);
}

void sum_to(const Array& x, const Ints& shape, const Array& out) {
  reduce<Sum>(x, broadcast_axes(shape, x.ndim()), out);
}

void argmax(const Array& x, const std::optional<int64_t>& axis, bool /*keepdim*/, DType /*dtype*/,
            const Array& out) {
  find_extreme<Max>(x, axis, out);
}

void argmin(const Array& x, const std::optional<int64_t>& axis, bool /*keepdim*/, DType /*dtype*/,
            const Array& out) {
  find_extreme<Min>(x, axis, out);
}

}  // namespace gs::cuda::kernels

int64_t gs::cuda::count_set(const Array& mask) {
  const Array count({}, DType::Int64, mask.place());
  kernels::sum(mask, std::nullopt, false, count);
  return to_numbers(count)[0].integer();
}
