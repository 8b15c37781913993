// Depthwise convolution and its two gradients on the CPU.
//
// Each channel has one filter, so there is no matrix product to be had. The planes of a vector's
// worth of channels are interleaved instead, with one channel in each lane. That fills the vectors
// whatever the size of a plane, the stride and the dilation.
#include "kernels/conv/depthwise_simd.h"

#include <vector>

#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/transpose_simd.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace gs::cpu {
namespace {

using math::WindowAxis;
using math::Windows;
using Positions = std::vector<int32_t>;

// The windows that are computed together, and the taps whose gradients are.
constexpr int64_t kAtOnce = 8;
constexpr int64_t kTapsAtOnce = 9;
// A larger padded plane would not stay in the cache.
constexpr double kLargestPlane = 1 << 15;

int64_t extent_of(const WindowAxis& axis) {
  return std::max(axis.before + axis.input,
                  (axis.count - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1);
}

// Where everything lies in a padded plane. Tap t of window w is at `windows[w] + taps[t]`.
struct PaddedPlane {
  PaddedPlane(const Windows& all, int64_t lanes)
      : size(extent_of(all.depth) * extent_of(all.height) * extent_of(all.width) * lanes) {
    const int64_t row = extent_of(all.width) * lanes;
    const int64_t layer = extent_of(all.height) * row;
    const auto list = [&](int64_t WindowAxis::*count, const auto& position) {
      Positions offsets(all.depth.*count * all.height.*count * all.width.*count);
      int32_t* next = offsets.data();
      for (int64_t z = 0; z < all.depth.*count; ++z) {
        for (int64_t y = 0; y < all.height.*count; ++y) {
          const int64_t start = position(all.depth, z) * layer + position(all.height, y) * row;
          for (int64_t x = 0; x < all.width.*count; ++x) {
            *next++ = static_cast<int32_t>(start + position(all.width, x) * lanes);
          }
        }
      }
      return offsets;
    };
    elements =
        list(&WindowAxis::input, [](const WindowAxis& a, int64_t i) { return a.before + i; });
    windows = list(&WindowAxis::count, [](const WindowAxis& a, int64_t i) { return i * a.stride; });
    taps = list(&WindowAxis::size, [](const WindowAxis& a, int64_t i) { return i * a.dilation; });
    // Whole groups of these may be read. The extra ones repeat the first.
    windows.resize(windows.size() + kAtOnce);
    taps.resize(taps.size() + kTapsAtOnce);
  }

  int64_t size;
  Positions elements;
  Positions windows;
  Positions taps;
};

// Up to a vector's worth of consecutive planes. Spare lanes repeat the last plane.
template <class T>
class Planes {
 public:
  using L = Lanes<T>;
  using Square = detail::Square<T, L::kCount>;

  Planes(T* first, int64_t planes, int64_t size) : size_(size) {
    for (int64_t i = 0; i < L::kCount; ++i) starts_[i] = first + std::min(i, planes - 1) * size;
  }

  // Stores element i of the planes as the vector at `to + position(i)`.
  void interleave(T* to, const auto& position) const {
    for (int64_t i = 0; size_ < L::kCount && i < size_; ++i) {
      for (int64_t lane = 0; lane < L::kCount; ++lane) to[position(i) + lane] = starts_[lane][i];
    }
    for_squares([&](int64_t at, typename Square::Row* rows) {
#pragma GCC unroll 16
      for (int64_t i = 0; i < L::kCount; ++i) std::memcpy(&rows[i], starts_[i] + at, sizeof *rows);
      Square::template transpose_rows<L::kCount / 2>(rows);
#pragma GCC unroll 16
      for (int64_t i = 0; i < L::kCount; ++i)
        std::memcpy(to + position(at + i), &rows[i], sizeof *rows);
    });
  }

  void deinterleave(const T* from, const auto& position) const {
    for (int64_t i = 0; size_ < L::kCount && i < size_; ++i) {
      for (int64_t lane = 0; lane < L::kCount; ++lane) starts_[lane][i] = from[position(i) + lane];
    }
    for_squares([&](int64_t at, typename Square::Row* rows) {
#pragma GCC unroll 16
      for (int64_t i = 0; i < L::kCount; ++i)
        std::memcpy(&rows[i], from + position(at + i), sizeof *rows);
      Square::template transpose_rows<L::kCount / 2>(rows);
#pragma GCC unroll 16
      for (int64_t i = 0; i < L::kCount; ++i) std::memcpy(starts_[i] + at, &rows[i], sizeof *rows);
    });
  }

 private:
  // The last square overlaps the one before it.
  [[gnu::always_inline]] void for_squares(const auto& visit) const {
    for (int64_t i = 0; size_ >= L::kCount && i < size_; i += L::kCount) {
      typename Square::Row rows[L::kCount];  // NOLINT(*-avoid-c-arrays): see `Square`.
      visit(std::min(i, size_ - L::kCount), rows);
    }
  }

  std::array<T*, L::kCount> starts_;
  int64_t size_;
};

// One task's buffers, and the three computations on them.
template <class T>
class Worker {
 public:
  using L = Lanes<T>;
  using Value = typename L::Value;

  Worker(const ConvSizes& sizes, const PaddedPlane& plane)
      : sizes_(sizes),
        plane_(plane),
        count_(sizes.windows.count()),
        taps_(sizes.windows.taps()),
        padded_(plane.size),
        results_((count_ + kAtOnce) * L::kCount),
        weights_((taps_ + kTapsAtOnce) * L::kCount) {
    std::fill_n(padded_.data(), plane.size, T(0));
  }

  [[gnu::flatten]] void convolve(T* x, T* weight, T* bias, T* out, int64_t sample, int64_t first) {
    planes(x, sizes_.windows.plane(), sample, first).interleave(padded_.data(), in_padding());
    planes(weight, taps_, 0, first).interleave(weights_.data(), kInOrder);
    alignas(64) std::array<T, L::kCount> start{};
    if (bias != nullptr) planes(bias, 1, 0, first).interleave(start.data(), kInOrder);
    for (int64_t w = 0; w < count_; w += kAtOnce) {
      std::array<Value, kAtOnce> sums;
      const std::array<T*, kAtOnce> windows = pointers<kAtOnce>(&plane_.windows[w]);
#pragma GCC unroll 8
      for (Value& sum : sums) sum = L::load(start.data());
      for (int64_t t = 0; t < taps_; ++t) {
        const Value factor = L::load(weights_.data() + t * L::kCount);
        const int64_t tap = plane_.taps[t];
#pragma GCC unroll 8
        for (int64_t i = 0; i < kAtOnce; ++i) {
          sums[i] = math::multiply_add(L::load(windows[i] + tap), factor, sums[i]);
        }
      }
#pragma GCC unroll 8
      for (int64_t i = 0; i < kAtOnce; ++i)
        L::store(results_.data() + (w + i) * L::kCount, sums[i]);
    }
    planes(out, count_, sample, first).deinterleave(results_.data(), kInOrder);
  }

  [[gnu::flatten]] void input_grad(T* y, T* weight, T* out, int64_t sample, int64_t first) {
    planes(y, count_, sample, first).interleave(results_.data(), kInOrder);
    planes(weight, taps_, 0, first).interleave(weights_.data(), kInOrder);
    std::fill_n(padded_.data(), plane_.size, T(0));
    constexpr int64_t kBand = 64;
    const int32_t* const windows = plane_.windows.data();
    const T* const given = results_.data();
    for (int64_t begin = 0; begin < count_; begin += kBand) {
      for (int64_t t = 0; t < taps_; ++t) {
        const Value factor = L::load(weights_.data() + t * L::kCount);
        T* const tap = padded_.data() + plane_.taps[t];
        for (int64_t w = begin, end = std::min(count_, begin + kBand); w < end; ++w) {
          T* const sum = tap + windows[w];
          L::store(sum, math::multiply_add(L::load(given + w * L::kCount), factor, L::load(sum)));
        }
      }
    }
    planes(out, sizes_.windows.plane(), sample, first).deinterleave(padded_.data(), in_padding());
  }

  // Short sums are added up in float64, so that the rounding error does not grow with the batch.
  [[gnu::flatten]] void weight_grad(T* x, T* y, T* out, int64_t first) {
    constexpr int64_t kShortSum = 512;
    std::vector<double> totals(taps_ * L::kCount);
    for (int64_t sample = 0; sample < sizes_.samples; ++sample) {
      planes(x, sizes_.windows.plane(), sample, first).interleave(padded_.data(), in_padding());
      planes(y, count_, sample, first).interleave(results_.data(), kInOrder);
      for (int64_t begin = 0; begin < count_; begin += kShortSum) {
        for (int64_t t = 0; t < taps_; t += kTapsAtOnce) {
          sum_taps(t, begin, std::min(count_, begin + kShortSum));
        }
        for (size_t i = 0; i < totals.size(); ++i) totals[i] += weights_.data()[i];
      }
    }
    std::copy(totals.begin(), totals.end(), weights_.data());
    planes(out, taps_, 0, first).deinterleave(weights_.data(), kInOrder);
  }

 private:
  static constexpr auto kInOrder = [](int64_t i) { return i * L::kCount; };
  auto in_padding() const {
    return [at = plane_.elements.data()](int64_t i) { return at[i]; };
  }
  Planes<T> planes(T* data, int64_t size, int64_t sample, int64_t first) const {
    return {data + (sample * sizes_.groups + first) * size, sizes_.groups - first, size};
  }
  template <int64_t Count>
  std::array<T*, Count> pointers(const int32_t* offsets) const {
    std::array<T*, Count> all;
#pragma GCC unroll 9
    for (int64_t i = 0; i < Count; ++i) {
      all[i] = padded_.data() + offsets[i];
      asm("" : "+r"(all[i]));  // Or the compiler adds up each address anew.
    }
    return all;
  }

  void sum_taps(int64_t first, int64_t begin, int64_t end) {
    std::array<Value, kTapsAtOnce> sums;
    const std::array<T*, kTapsAtOnce> taps = pointers<kTapsAtOnce>(&plane_.taps[first]);
#pragma GCC unroll 9
    for (Value& sum : sums) sum = Value(T(0));
    for (int64_t w = begin; w < end; ++w) {
      const Value factor = L::load(results_.data() + w * L::kCount);
      const int64_t window = plane_.windows[w];
#pragma GCC unroll 9
      for (int64_t i = 0; i < kTapsAtOnce; ++i) {
        sums[i] = math::multiply_add(L::load(taps[i] + window), factor, sums[i]);
      }
    }
#pragma GCC unroll 9
    for (int64_t i = 0; i < kTapsAtOnce; ++i)
      L::store(weights_.data() + (first + i) * L::kCount, sums[i]);
  }

  const ConvSizes& sizes_;
  const PaddedPlane& plane_;
  int64_t count_;
  int64_t taps_;
  Scratch<T> padded_;   // The input, or its gradient.
  Scratch<T> results_;  // The output, or its gradient.
  Scratch<T> weights_;
};

// Calls `step(worker, first, second, out, sample, channel)` for each vector of channels of each of
// `samples` samples.
template <class Step>
void run(const ConvSizes& sizes, const Array& first, const Array& second, const Array& out,
         int64_t samples, const Step& step) {
  const DType compute = compute_dtype(out.dtype());
  const Array a = dense(first, compute);
  const Array b = dense(second, compute);
  const Staged result(out, compute);
  visit_float_compute(compute, [&]<class T>(T) {
    constexpr int64_t kLanes = Lanes<T>::kCount;
    const PaddedPlane plane(sizes.windows, kLanes);
    const int64_t vectors = (sizes.groups + kLanes - 1) / kLanes;
    // Each task clears its padding once, so there are only enough of them to share the work.
    const int64_t grain =
        std::max(kTaskElements / plane.size, samples * vectors / (int64_t{4} * get_num_threads()));
    parallel_for(samples * vectors, grain, [&](int64_t begin, int64_t end) {
      Worker<T> worker(sizes, plane);
      for (int64_t i = begin; i < end; ++i) {
        step(worker, a.data<T>(), b.data<T>(), result.data<T>(), i / vectors, i % vectors * kLanes);
      }
    });
  });
  result.finish();
}

}  // namespace

bool suits_depthwise(const ConvSizes& sizes) {
  double size = 1;
  for (const WindowAxis& axis : {sizes.windows.depth, sizes.windows.height, sizes.windows.width}) {
    if (axis.before < 0) return false;
    size *= static_cast<double>(extent_of(axis));
  }
  return sizes.channels == 1 && sizes.filters == 1 && sizes.groups >= Lanes<float>::kCount / 2 &&
         size <= kLargestPlane;
}

void depthwise_conv(const ConvSizes& sizes, const Array& x, const Array& weight, const Array& bias,
                    const Array& out) {
  run(sizes, x, weight, out, sizes.samples,
      [&]<class T>(Worker<T>& worker, T* input, T* filters, T* to, int64_t sample, int64_t first) {
        worker.convolve(input, filters, bias.defined() ? bias.data<T>() : nullptr, to, sample,
                        first);
      });
}

void depthwise_input_grad(const ConvSizes& sizes, const Array& y, const Array& weight,
                          const Array& out) {
  run(sizes, y, weight, out, sizes.samples,
      [](auto& worker, auto... arguments) { worker.input_grad(arguments...); });
}

void depthwise_weight_grad(const ConvSizes& sizes, const Array& x, const Array& y,
                           const Array& out) {
  run(sizes, x, y, out, 1,
      []<class T>(Worker<T>& worker, T* input, T* given, T* to, int64_t /*sample*/, int64_t first) {
        worker.weight_grad(input, given, to, first);
      });
}

}  // namespace gs::cpu
