// The weight gradient of a direct convolution on the CPU. The micro-kernel computes tiles of taps
// by filters, and sums over windows. Its left factor is the padded input itself, and its right
// factor is the output gradient, packed into panels.
#include <utility>
#include <vector>

#include "kernels/conv/depthwise_simd.h"
#include "kernels/conv/padded_input_simd.h"
#include "kernels/conv/winograd_simd.h"
#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/transpose_simd.h"
#include "kernels/matmul/micro_kernel_simd.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace gs::cpu {
namespace {

// The gradient is accumulated in up to this many partial sums. Their number does not depend on the
// thread count, so neither does the result.
constexpr int64_t kMostSums = 16;
constexpr int64_t kMostSumElements = 1 << 20;
constexpr int64_t kTaskTaps = 16 * kTileRows;

// Accumulators to which many parts are added. After every kMostParts parts they are flushed to
// totals in float64, so that the rounding error does not grow with the number of parts.
template <class T>
class LongSums {
 public:
  LongSums(T* sums, int64_t size) : sums_(sums), size_(size) { std::fill_n(sums, size, T(0)); }

  T* for_next_part() {
    if (++parts_ % kMostParts == 0) {
      totals_.resize(size_);
      for (int64_t i = 0; i < size_; ++i) totals_[i] += std::exchange(sums_[i], T(0));
    }
    return sums_;
  }
  void finish() const {
    for (size_t i = 0; i < totals_.size(); ++i) sums_[i] = static_cast<T>(totals_[i] + sums_[i]);
  }

 private:
  static constexpr int64_t kMostParts = 256;

  T* sums_;
  int64_t size_;
  int64_t parts_ = 0;
  std::vector<double> totals_;
};

template <class T>
class DirectWeightGrad {
 public:
  explicit DirectWeightGrad(const ConvSizes& sizes)
      : sizes_(sizes),
        padded_(sizes.windows),
        taps_(padded_.tap_offsets(sizes.channels)),
        width_((sizes.filters + Lanes<T>::kCount - 1) & -Lanes<T>::kCount),
        chunk_(std::clamp<int64_t>(kTileDepth / sizes.windows.count(), 1, sizes.samples)) {
    const math::Windows& windows = sizes.windows;
    for (int64_t sample = 0; sample < chunk_; ++sample) {
      for (int64_t i = 0; i < windows.count(); i += windows.width.count) {
        const int64_t row = sample * sample_size() + padded_.window_offset(windows.window(i));
        for (int64_t j = 0; j < windows.width.count; ++j) window_offsets_.push_back(row + j);
      }
    }
  }

  // Computes the gradient of one group's filters. `x` and `y` point to that group in the first
  // sample.
  void run(const T* x, const T* y, T* out) const {
    const int64_t chunks = (sizes_.samples + chunk_ - 1) / chunk_;
    const int64_t size = sizes_.filter_size() * width_;
    const int64_t count =
        std::clamp<int64_t>(std::min(chunks, kMostSumElements / size), 1, kMostSums);
    const Scratch<T> sums(count * size);
    parallel_if_many(count, [&](int64_t i) {
      LongSums<T> own(sums.data() + i * size, size);
      for (int64_t chunk = i; chunk < chunks; chunk += count) add_chunk(x, y, chunk * chunk_, own);
      own.finish();
    });
    for (int64_t i = 1; i < count; ++i) {
      for (T* sum = sums.data(); sum < sums.data() + size; sum += Lanes<T>::kCount) {
        Lanes<T>::store(sum, Lanes<T>::load(sum) + Lanes<T>::load(sum + i * size));
      }
    }
    transpose(sums.data(), width_, sizes_.filter_size(), sizes_.filters, out, sizes_.filter_size());
  }

 private:
  int64_t sample_size() const { return sizes_.channels * padded_.plane(); }

  void add_chunk(const T* x, const T* y, int64_t first, LongSums<T>& sums) const {
    const int64_t samples = std::min(chunk_, sizes_.samples - first);
    const int64_t count = sizes_.windows.count();
    const Scratch<T> input(samples * sample_size());
    for (int64_t i = 0; i < samples; ++i) {
      padded_.fill(x + (first + i) * sizes_.groups * sizes_.channels * sizes_.windows.plane(),
                   sizes_.channels, input.data() + i * sample_size());
    }
    // A part is the inner axis of one GEMM: some of the windows of one sample, or all those of
    // several.
    const int64_t part = even_part(samples * count, kTileDepth);
    const Scratch<T> panels(part * ((width_ + kTileColumns<T> - 1) & -kTileColumns<T>));
    for (int64_t l = 0; l < samples * count; l += part) {
      const int64_t length = std::min(part, samples * count - l);
      for (int64_t j = 0; j < width_; j += kTileColumns<T>) {
        T* const panel = panels.data() + j * length;
        if (sizes_.filters < std::min(width_, j + kTileColumns<T>)) {
          std::fill_n(panel, length * panel_width(), T(0));
        }
        for (int64_t i = 0; i < samples; ++i) {
          transpose(y + ((first + i) * sizes_.groups * sizes_.filters + j) * count + l, count,
                    std::min(kTileColumns<T>, sizes_.filters - j), length / samples,
                    panel + i * count * panel_width(), panel_width());
        }
      }
      add_part(input.data(), &window_offsets_[l], panels.data(), length, sums.for_next_part());
    }
  }

  int64_t panel_width() const { return std::min(width_, kTileColumns<T>); }

  void add_part(const T* input, const int64_t* window_offsets, const T* panels, int64_t length,
                T* sums) const {
    TileOffsets rows;
    multiples(panel_width(), length, rows);
    parallel_for(sizes_.filter_size(), kTaskTaps, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; i += kTileRows) {
        for (int64_t j = 0; j < width_; j += kTileColumns<T>) {
          T* const c = sums + i * width_ + j;
          micro_kernel({input, &taps_[i], window_offsets, panels + j * length, rows.data(), length,
                        c, width_, c, width_},
                       std::min(kTileRows, end - i), std::min(kTileColumns<T>, width_ - j));
        }
      }
    });
  }

  ConvSizes sizes_;
  PaddedInput padded_;
  std::vector<int64_t> taps_;
  std::vector<int64_t> window_offsets_;  // The offset of each window of a chunk.
  int64_t width_;                        // The number of filters, rounded up to whole vectors.
  int64_t chunk_;                        // The number of samples that are padded at once.
};

bool direct_weight_grad(const ConvSizes& sizes, const Array& x, const Array& y,
                        const Array& /*bias*/, const Array& out) {
  if (suits_depthwise(sizes)) return depthwise_weight_grad(sizes, x, y, out), true;
  if (winograd_weight_grad(sizes, x, y, out)) return true;
  if (!kHasFastMicroKernel || sizes.filters < Lanes<float>::kCount / 2 ||
      !PaddedInput::is_worthwhile(sizes.windows)) {
    return false;
  }
  const DType compute = compute_dtype(out.dtype());
  const Array input = dense(x, compute);
  const Array output = dense(y, compute);
  const Staged result(out, compute);
  visit_float_compute(compute, [&]<class T>(T) {
    const DirectWeightGrad<T> weight_grad(sizes);
    parallel_if_many(sizes.groups, [&](int64_t group) {
      weight_grad.run(input.data<T>() + group * sizes.channels * sizes.windows.plane(),
                      output.data<T>() + group * sizes.filters * sizes.windows.count(),
                      result.data<T>() + group * sizes.filters * sizes.filter_size());
    });
  });
  result.finish();
  return true;
}

const KernelRegistration registration(DeviceKind::Cpu, {{kWeightGradKey, direct_weight_grad}});

}  // namespace
}  // namespace gs::cpu
