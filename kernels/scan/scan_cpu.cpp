// Scans on the CPU, and the linear recurrence state = factor * state + term. The gradient of the
// recurrence is the same recurrence in reverse. It gives products exact derivatives even at zeros.
#include <functional>
#include <optional>

#include "kernels/loops/axis_split.h"
#include "kernels/scan/scan.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/element.h"

namespace gs::cpu::kernels {
namespace {

// Calls `step(state, offset)` for each element of each line, in order along the line. It advances
// several lines together. Those side by side share cache lines, and contiguous ones hide the
// latency of each other's steps.
template <class State, class Step>
void scan_lines(math::Lines lines, int64_t count, bool reverse, State initial, const Step& step) {
  constexpr int64_t kSideBySide = 256;
  constexpr int64_t kContiguous = 4;
  const int64_t stride = reverse ? -lines.inner : lines.inner;
  const int64_t skipped = reverse ? (lines.length - 1) * lines.inner : 0;
  const int64_t group = lines.inner > 1 ? kSideBySide : kContiguous;
  const int64_t grain = std::max<int64_t>(kTaskElements / lines.length / group, 1) * group;
  parallel_for(count, grain, [=](int64_t line, int64_t end) {
    std::array<State, kSideBySide> states;
    for (; lines.inner == 1 && line + kContiguous <= end; line += kContiguous) {
      std::array<State, kContiguous> few{initial, initial, initial, initial};
      for (int64_t i = 0, at = line * lines.length + skipped; i < lines.length; ++i, at += stride) {
#pragma GCC unroll 4
        for (int64_t j = 0; j < kContiguous; ++j) step(few[j], at + j * lines.length);
      }
    }
    for (int64_t width = 0; line < end; line += width) {
      width = std::min({kSideBySide, end - line, lines.inner - line % lines.inner});
      int64_t at = lines.start(line) + skipped;
      if (width == 1) {
        State state = initial;
        for (int64_t i = 0; i < lines.length; ++i, at += stride) step(state, at);
        continue;
      }
      std::fill_n(states.begin(), width, initial);
      for (int64_t i = 0; i < lines.length; ++i, at += stride) {
        for (int64_t j = 0; j < width; ++j) step(states[j], at + j);
      }
    }
  });
}

template <class T>
void run_job(const math::Cumulative<T>& job, int64_t count) {
  using State = typename math::Cumulative<T>::State;
  const auto run = [&](auto combine) {
    scan_lines(job.lines, count, job.reverse, job.initial(),
               [x = job.x, out = job.out, combine](State& state, int64_t at) {
                 state = combine(state, static_cast<State>(x[at]));
                 out[at] = static_cast<T>(state);
               });
  };
  job.multiplies ? run(std::multiplies()) : run(std::plus());
}

template <class T>
void run_job(const math::CumulativeArgExtreme<T>& job, int64_t count) {
  using State = typename math::CumulativeArgExtreme<T>::State;
  if (job.lines.inner > 1) {
    return scan_lines(job.lines, count, false, State(),
                      [job](State& state, int64_t at) { job.step(state, at); });
  }
  // A new extreme is rare, so a line's steps do not wait for each other.
  parallel_for(count, kTaskElements / job.lines.length, [&](int64_t begin, int64_t end) {
    const auto own = job;
    for (int64_t line = begin; line < end; ++line) own(line);
  });
}

void scan(const ScanJob& job, int64_t count, int64_t /*cost*/, Place /*place*/) {
  std::visit([&](const auto& each) { run_job(each, count); }, job);
}

const KernelRegistration registration(DeviceKind::Cpu, {{kScanKey, scan}});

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
    scan_lines({split.length(), split.inner()}, split.outer() * split.inner(), reverse, initial,
               [a = factors.data<T>(), b = terms.data<T>(), to = result.data<T>()](double& state,
                                                                                   int64_t at) {
                 to[at] = static_cast<T>(state);
                 state = a[at] * state + b[at];
               });
  });
  result.finish();
}

}  // namespace gs::cpu::kernels
