// Pooling and its gradient on CUDA, on arrays in their own dtype and layout. A thread takes one
// window or one element, in a vector of neighbouring channels if the channels are last.
//
// The gradient gathers: one thread sums the shares that one input element gets from the windows
// that cover it, so there are no atomics.
#include "kernels/devices/cuda/elements.cuh"
#include "kernels/pool/pool.h"
#include "kernels/pool/vector_pool.h"
#include "kernels/shapes/common.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/memory_order.h"

namespace gs::cuda {
namespace {

using math::Box;
using math::Point;
using math::Windows;

template <class Job, class Result>
__global__ void job_kernel(Job job, Windows windows, int64_t count, Result* out) {
  const int64_t i = thread_position();
  if (i >= count) return;
  const Point at = windows.window(i % windows.count());
  out[i] = job(windows, i / windows.count() * windows.plane(), at, windows.covered(at));
}

// This serves the indices of maxima, and a max pool's second derivative.
void pool(const PoolJob& job, const Windows& windows, const Array& out) {
  std::visit(
      [&]<class Job>(const Job& each) {
        using Result = decltype(each(windows, 0, {}, {}));
        launch(Device::use(out.place()), out.numel(), job_kernel<Job, Result>, each, windows,
               out.numel(), pointer<Result>(out));
      },
      job);
}

// The threads of a launch, one for each vector of an array that is seen as
// [images, depth, height, width, vectors]. With the channels first, each plane is an image whose
// positions have one element each.
struct PoolGrid {
  struct Thread {
    int64_t image;
    Point at;
    int64_t vector;
  };

  PoolGrid(int64_t threads, Point sizes, int64_t vector_count)
      : count(threads),
        depth(sizes.depth, threads),
        height(sizes.height, threads),
        width(sizes.width, threads),
        vectors(vector_count, threads) {}

  __device__ Thread locate(int64_t position) const {
    const auto peel = [&position](const FastDivisor& size) -> int64_t {
      if (size.value() == 1) return 0;
      const int64_t whole = position;
      position = size.quotient(whole);
      return whole - position * size.value();
    };
    const int64_t vector = peel(vectors);
    const int64_t x = peel(width);
    const int64_t y = peel(height);
    const int64_t z = peel(depth);
    return {position, {z, y, x}, vector};
  }

  int64_t count;
  FastDivisor depth;
  FastDivisor height;
  FastDivisor width;
  FastDivisor vectors;
};

// The operands of one call. `x` is null in an average pool's gradient, and `values` in a forward
// pass. A gradient keeps for each window the amount that it gives to each element that gets a
// share, and its maximum.
template <class Stored>
struct PoolCall {
  Windows windows;
  bool averages;
  math::Averaging averaging;
  const Stored* x;
  const Stored* values;
  Stored* out;
  ComputeType<Stored>* amounts;
  Stored* maxima;
};

// Gives each window its result, or in a gradient its amount and maximum.
template <class Stored, int Lanes>
__global__ void __launch_bounds__(kThreads) window_kernel(PoolCall<Stored> call, PoolGrid grid) {
  using T = ComputeType<Stored>;
  using Vector = AlignedVector<Stored, Lanes>;
  const int64_t i = thread_position();
  if (i >= grid.count) return;
  const PoolGrid::Thread own = grid.locate(i);
  const Box box = call.windows.covered(own.at);
  const int64_t first = own.image * call.windows.plane();
  const auto over_window = [&](const auto& step) {
    call.windows.over_elements(box, [&](int64_t element) {
      const int64_t at = (first + element) * grid.vectors.value() + own.vector;
      const Vector given = Vector::load(call.x + at * Lanes);
      GS_UNROLL(64)
      for (int lane = 0; lane < Lanes; ++lane) step(lane, converted<T>(given.lanes[lane]));
    });
  };
  const bool is_gradient = call.values != nullptr;
  const Vector values = is_gradient ? Vector::load(call.values + i * Lanes) : Vector{};
  AlignedVector<T, Lanes> amounts;
  Vector results;
  if (call.averages) {
    std::array<double, Lanes> sums{};
    if (!is_gradient) over_window([&](int lane, T value) { sums[lane] += value; });
    const double divisor = call.averaging.divisor(call.windows, own.at, box);
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) {
      const double whole = is_gradient ? converted<T>(values.lanes[lane]) : sums[lane];
      amounts.lanes[lane] = static_cast<T>(whole / divisor);
      results.lanes[lane] = converted<Stored>(amounts.lanes[lane]);
    }
  } else {
    std::array<T, Lanes> maxima;
    std::array<int64_t, Lanes> ties{};
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) maxima[lane] = -T(INFINITY);
    over_window([&](int lane, T value) {
      // NaN counts as larger than any number.
      const bool is_larger = !(value <= maxima[lane]) && maxima[lane] == maxima[lane];
      ties[lane] = is_larger ? 1 : ties[lane] + math::is_max(value, maxima[lane]);
      maxima[lane] = is_larger ? value : maxima[lane];
    });
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) {
      results.lanes[lane] = converted<Stored>(maxima[lane]);
      if (!is_gradient) continue;
      amounts.lanes[lane] = converted<T>(values.lanes[lane]) / static_cast<T>(ties[lane]);
    }
  }
  if (!is_gradient) return results.store(call.out + i * Lanes);
  amounts.store(call.amounts + i * Lanes);
  if (!call.averages) results.store(call.maxima + i * Lanes);
}

// Gives each input element the sum of its shares.
template <class Stored, int Lanes>
__global__ void __launch_bounds__(kThreads) collect_kernel(PoolCall<Stored> call, PoolGrid grid) {
  using T = ComputeType<Stored>;
  using Vector = AlignedVector<Stored, Lanes>;
  const int64_t i = thread_position();
  if (i >= grid.count) return;
  const PoolGrid::Thread own = grid.locate(i);
  const int64_t first = own.image * call.windows.count();
  const Vector x = call.averages ? Vector{} : Vector::load(call.x + i * Lanes);
  std::array<T, Lanes> sums{};
  call.windows.over_windows(call.windows.covering(own.at), [&](int64_t window) {
    const int64_t at = ((first + window) * grid.vectors.value() + own.vector) * Lanes;
    const auto amounts = AlignedVector<T, Lanes>::load(call.amounts + at);
    // In an average pool both are zeros, so every element gets a share.
    const Vector maxima = call.averages ? Vector{} : Vector::load(call.maxima + at);
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) {
      if (math::is_max(converted<T>(x.lanes[lane]), converted<T>(maxima.lanes[lane]))) {
        sums[lane] += amounts.lanes[lane];
      }
    }
  });
  Vector results;
  GS_UNROLL(64)
  for (int lane = 0; lane < Lanes; ++lane) results.lanes[lane] = converted<Stored>(sums[lane]);
  results.store(call.out + i * Lanes);
}

// Pools dense arrays of one dtype and layout. Each position has `inner` elements side by side.
template <class Stored>
void run_pool(const Array& x, const Array& values, std::optional<math::Averaging> averaging,
              const Windows& windows, int64_t inner, const Array& out) {
  const Array& pooled = values.defined() ? values : out;
  Array amounts, maxima;
  if (values.defined()) amounts = Array({values.numel()}, compute_dtype(out.dtype()), out.place());
  if (values.defined() && !averaging) maxima = Array({values.numel()}, out.dtype(), out.place());
  const auto start = []<class T>(const Array& array, T) {
    return array.defined() ? pointer<T>(array) : nullptr;
  };
  const PoolCall<Stored> call{windows,
                              averaging.has_value(),
                              averaging.value_or(math::Averaging{}),
                              start(x, Stored{}),
                              start(values, Stored{}),
                              start(out, Stored{}),
                              start(amounts, ComputeType<Stored>{}),
                              start(maxima, Stored{})};
  Device& device = Device::use(out.place());
  const auto run = [&]<int Lanes>(std::integral_constant<int, Lanes>) {
    const Point counts{windows.depth.count, windows.height.count, windows.width.count};
    const PoolGrid of_windows(pooled.numel() / Lanes, counts, inner / Lanes);
    launch(device, of_windows.count, window_kernel<Stored, Lanes>, call, of_windows);
    if (!values.defined()) return;
    const Point sizes{windows.depth.input, windows.height.input, windows.width.input};
    const PoolGrid of_elements(out.numel() / Lanes, sizes, inner / Lanes);
    launch(device, of_elements.count, collect_kernel<Stored, Lanes>, call, of_elements);
  };
  constexpr int kWidth = std::same_as<Stored, double> ? 1 : kLanes<Stored>;
  const bool has_vectors = inner % kWidth == 0 && is_aligned(call.x, kVectorBytes) &&
                           is_aligned(call.values, kVectorBytes) &&
                           is_aligned(call.out, kVectorBytes);
  has_vectors ? run(std::integral_constant<int, kWidth>{}) : run(std::integral_constant<int, 1>{});
}

// The larger side of the pool decides the layout. Only an operand that has another layout or dtype
// is copied.
bool vector_pool(const Array& x, const Array& values, std::optional<math::Averaging> averaging,
                 const Windows& windows, DType compute, const Array& out) {
  const bool channels_last = shapes::has_channels_last(values.defined() ? out : x);
  const Dims order = channels_last ? shapes::channels_last_order(out.ndim()) : Dims();
  const auto agrees = [&](const Array& each) {
    return !each.defined() || each.dtype() == out.dtype();
  };
  const bool keeps_half =
      compute == DType::Float32 && item_size(out.dtype()) == 2 && agrees(x) && agrees(values);
  const DType stored = keeps_half ? out.dtype() : compute;
  const auto laid_out = [&](const Array& each) {
    return each.defined() ? dense(permuted(each, order), stored) : each;
  };
  const Staged result(permuted(out, order), stored);
  const auto run = [&]<class Stored>(Stored) {
    run_pool<Stored>(laid_out(x), laid_out(values), averaging, windows,
                     channels_last ? out.shape()[1] : 1, result.array());
  };
  if (keeps_half) {
    stored == DType::Float16 ? run(Float16{}) : run(BFloat16{});
  } else {
    visit_float_compute(stored, run);
  }
  result.finish();
  return true;
}

const KernelRegistration registration(DeviceKind::Cuda,
                                      {{kPoolKey, pool}, {kVectorPoolKey, vector_pool}});

}  // namespace
}  // namespace gs::cuda
