// Cumulative sums, products and extremes on CUDA, and the linear recurrence state = factor * state
// + term, as scans for the loop of parallel_scan.cuh.
#include <optional>

#include "kernels/loops/axis_split.h"
#include "kernels/math/affine_steps.h"
#include "kernels/scan/parallel_scan.cuh"
#include "kernels/scan/scan.h"

namespace gs::cuda::kernels {
namespace {

// A sum, or a product of integers, whose total is its running value.
template <class T, bool Multiplies>
struct RunningValue {
  using State = typename math::Cumulative<T>::State;
  struct Total {
    // The identity of float addition is -0, since 0 + -0 would lose the sign.
    State value = Multiplies ? State{1} : State{0} * State(-1);
  };

  __device__ Total lift(int64_t at, int64_t /*position*/) const {
    return {static_cast<State>(x[at])};
  }
  __device__ static Total combine(Total a, Total b) {
    return {Multiplies ? a.value * b.value : a.value + b.value};
  }
  __device__ static Total state_after(Total total) { return total; }
  __device__ void step(Total& state, int64_t at, int64_t position) const {
    state = combine(state, lift(at, position));
    out[at] = static_cast<T>(state.value);
  }

  const T* x;
  T* out;
};

template <class T>
struct FloatProduct {
  using Total = math::WideProduct;

  __device__ Total lift(int64_t at, int64_t /*position*/) const { return Total::of(x[at]); }
  __device__ static Total combine(const Total& a, const Total& b) { return a * b; }
  __device__ static double state_after(const Total& total) { return total.value(); }
  __device__ void step(double& state, int64_t at, int64_t /*position*/) const {
    out[at] = static_cast<T>(state *= x[at]);
  }

  const T* x;
  T* out;
};

template <class T>
struct RunningExtreme {
  struct Total {
    T best{};
    int64_t where = -1;  // It is negative for no elements.
  };

  __device__ Total lift(int64_t at, int64_t position) const { return {job.x[at], position}; }
  __device__ Total combine(const Total& a, const Total& b) const {
    return b.where >= 0 && (a.where < 0 || job.replaces(a.best, b.best)) ? b : a;
  }
  __device__ static Total state_after(const Total& total) { return total; }
  __device__ void step(Total& state, int64_t at, int64_t position) const {
    state = combine(state, lift(at, position));
    job.values[at] = state.best;
    job.out[at] = state.where;
  }

  math::CumulativeArgExtreme<T> job;
};

// It writes the state before each step.
template <class T>
struct Recurrence {
  using Total = math::AffineSteps;

  __device__ Total lift(int64_t at, int64_t /*position*/) const {
    return Total::of(factors[at], terms[at]);
  }
  __device__ static Total combine(const Total& a, const Total& b) { return a.then(b); }
  __device__ double state_after(const Total& total) const {
    return Total::of(1, initial).then(total).term;
  }
  __device__ void step(double& state, int64_t at, int64_t /*position*/) const {
    out[at] = static_cast<T>(state);
    state = factors[at] * state + terms[at];
  }

  const T* factors;
  const T* terms;
  double initial;
  T* out;
};

template <class T>
void run(const math::Cumulative<T>& job, int64_t count, Place place) {
  using Product =
      std::conditional_t<std::floating_point<T>, FloatProduct<T>, RunningValue<T, true>>;
  job.multiplies
      ? scan_lines(Product{job.x, job.out}, job.lines, count, job.reverse, place)
      : scan_lines(RunningValue<T, false>{job.x, job.out}, job.lines, count, job.reverse, place);
}

template <class T>
void run(const math::CumulativeArgExtreme<T>& job, int64_t count, Place place) {
  scan_lines(RunningExtreme<T>{job}, job.lines, count, false, place);
}

void run_scan(const ScanJob& job, int64_t count, int64_t /*cost*/, Place place) {
  std::visit([&](const auto& each) { run(each, count, place); }, job);
}

const KernelRegistration registration(DeviceKind::Cuda, {{kScanKey, run_scan}});

}  // namespace

void linear_recurrence(const Array& factor, const Array& term, double initial,
                       const std::optional<Ints>& axis, bool reverse, const Array& out) {
  if (out.numel() == 0) return;
  const DType compute = compute_dtype(out.dtype());
  const AxisSplit split(out.shape(), normalize_axes(axis, out.ndim()), false);
  const Array factors = split.input(factor, compute);
  const Array terms = split.input(term, compute);
  const Staged result = split.output(out, compute);
  visit_float_compute(compute, [&]<class T>(T) {
    scan_lines(
        Recurrence<T>{pointer<T>(factors), pointer<T>(terms), initial, pointer<T>(result.array())},
        {split.length(), split.inner()}, split.outer() * split.inner(), reverse, out.place());
  });
  result.finish();
}

}  // namespace gs::cuda::kernels
