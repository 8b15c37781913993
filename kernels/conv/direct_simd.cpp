// Direct convolution and its input gradient on the CPU. The micro-kernel computes tiles of filters
// by windows, with the weight as its left factor and the padded input itself as its right factor.
#include "kernels/conv/depthwise_simd.h"
#include "kernels/conv/direct.h"
#include "kernels/conv/padded_input_simd.h"
#include "kernels/conv/winograd_simd.h"
#include "kernels/devices/cpu/scratch.h"
#include "kernels/matmul/micro_kernel_simd.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace gs::cpu {
namespace {

// A task applies some filters to a segment: a range of window offsets whose input fits in the L2
// cache.
constexpr int64_t kSegmentBytes = 384 << 10;
constexpr int64_t kLongestSegment = 512;
constexpr int64_t kTaskFilters = 8 * kTileRows;

// Returns the number of offsets from the first window of a padded plane to the last, including the
// gaps.
int64_t span_of(const math::Windows& windows, const PaddedInput& padded) {
  return padded.window_offset(windows.window(windows.count() - 1)) + 1;
}

template <class T>
class DirectConv {
 public:
  explicit DirectConv(const ConvSizes& sizes)
      : sizes_(sizes),
        padded_(sizes.windows),
        taps_(padded_.tap_offsets(sizes.channels)),
        span_(span_of(sizes.windows, padded_)) {
    const math::Windows& windows = sizes.windows;
    for (int64_t i = 0; i < windows.count(); i += windows.width.count) {
      rows_.push_back(padded_.window_offset(windows.window(i)));
    }
    const int64_t bytes_per_window = sizes.channels * (padded_.plane() / span_) * sizeof(T);
    const int64_t fitting = kSegmentBytes / bytes_per_window / kTileColumns<T> * kTileColumns<T>;
    segment_ =
        even_part(span_, std::clamp(fitting, kTileColumns<T>, kLongestSegment), kTileColumns<T>);
  }

  // Convolves one group of one sample.
  void run(const T* x, const T* weight, const T* bias, T* out) const {
    const int64_t size = sizes_.channels * padded_.plane();
    const Scratch<T> input(size + Lanes<T>::kCount);
    padded_.fill(x, sizes_.channels, input.data());
    std::fill_n(input.data() + size, Lanes<T>::kCount, T(0));
    const int64_t blocks = (sizes_.filters + kTaskFilters - 1) / kTaskFilters;
    const int64_t work = std::min(kTaskFilters, sizes_.filters) * segment_ * sizes_.filter_size();
    const int64_t tasks = blocks * ((span_ + segment_ - 1) / segment_);
    parallel_for(tasks, (1 << 20) / work, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % blocks * kTaskFilters;
        const int64_t last = std::min(sizes_.filters, first + kTaskFilters);
        for (int64_t i = first; i < last; i += kTileRows) {
          run_filters(input.data(), weight + i * sizes_.filter_size(),
                      bias != nullptr ? bias + i : nullptr, std::min(kTileRows, last - i),
                      task / blocks * segment_, out + i * sizes_.windows.count());
        }
      }
    });
  }

 private:
  // Applies up to kTileRows filters to the segment that starts at offset `begin`.
  void run_filters(const T* input, const T* weight, const T* bias, int64_t filters, int64_t begin,
                   T* out) const {
    constexpr int64_t kStride = kLongestSegment + 16;
    alignas(64) std::array<T, kTileRows * kStride> sums;
    const int64_t end = std::min(span_, begin + segment_);
    const int64_t width = (end - begin + Lanes<T>::kCount - 1) & -Lanes<T>::kCount;
    std::array<int64_t, kTileRows> a_rows;
    for (int64_t i = 0; i < filters; ++i) {
      a_rows[i] = i * sizes_.filter_size();
      for (int64_t j = 0; bias != nullptr && j < width; j += Lanes<T>::kCount) {
        Lanes<T>::store(&sums[i * kStride + j], math::Batch<T>(bias[i]));
      }
    }
    const int64_t depth = even_part(sizes_.filter_size(), kTileDepth);
    for (int64_t l = 0; l < sizes_.filter_size(); l += depth) {
      for (int64_t j = 0; j < width; j += kTileColumns<T>) {
        T* const c = &sums[j];
        micro_kernel({weight + l, a_rows.data(), kMultiples<1>.data(), input + begin + j, &taps_[l],
                      std::min(depth, sizes_.filter_size() - l),
                      l > 0 || bias != nullptr ? c : nullptr, kStride, c, kStride},
                     filters, std::min(kTileColumns<T>, width - j));
      }
    }
    // Copy the sums to the output, row by row. Those in the gaps belong to no window, and are
    // dropped.
    const int64_t row_length = sizes_.windows.width.count;
    auto row = std::upper_bound(rows_.begin(), rows_.end(), begin - row_length);
    for (; row != rows_.end() && *row < end; ++row) {
      const int64_t first = std::max(*row, begin);
      T* const to = out + (row - rows_.begin()) * row_length + first - *row;
      for (int64_t i = 0; i < filters; ++i) {
        copy_row(&sums[i * kStride + first - begin], std::min(*row + row_length, end) - first,
                 to + i * sizes_.windows.count());
      }
    }
  }

  ConvSizes sizes_;
  PaddedInput padded_;
  std::vector<int64_t> taps_;
  std::vector<int64_t> rows_;  // The offset at which each row of windows starts.
  int64_t span_;
  int64_t segment_;
};

// With few windows, most of a tile would be empty. im2col does better then, since it joins samples.
bool is_worthwhile(const ConvSizes& sizes) {
  return kHasFastMicroKernel && sizes.windows.count() >= 2 * Lanes<float>::kCount &&
         PaddedInput::is_worthwhile(sizes.windows);
}

bool convolve_directly(const ConvSizes& sizes, const Array& x, const Array& weight,
                       const Array& bias, const Array& out) {
  if (suits_depthwise(sizes)) return depthwise_conv(sizes, x, weight, bias, out), true;
  if (!is_worthwhile(sizes)) return false;
  const DType compute = compute_dtype(out.dtype());
  const Array input = dense(x, compute);
  const Array filters = dense(weight, compute);
  const Staged result(out, compute);
  visit_float_compute(compute, [&]<class T>(T) {
    const DirectConv<T> conv(sizes);
    parallel_if_many(sizes.samples * sizes.groups, [&](int64_t i) {
      const int64_t first = i % sizes.groups * sizes.filters;
      conv.run(input.data<T>() + i * sizes.channels * sizes.windows.plane(),
               filters.data<T>() + first * sizes.filter_size(),
               bias.defined() ? bias.data<T>() + first : nullptr,
               result.data<T>() + i * sizes.filters * sizes.windows.count());
    });
  });
  result.finish();
  return true;
}

bool direct_conv(const ConvSizes& sizes, const Array& x, const Array& weight, const Array& bias,
                 const Array& out) {
  return winograd_conv(sizes, x, weight, bias, out) ||
         convolve_directly(sizes, x, weight, bias, out);
}

// At a stride of 1, the input gradient is a convolution of `y` with the flipped filters, in which
// the input and output channels change roles.
bool direct_input_grad(const ConvSizes& sizes, const Array& y, const Array& weight,
                       const Array& bias, const Array& out) {
  ConvSizes back{sizes.windows, sizes.samples, sizes.groups, sizes.filters, sizes.channels};
  bool has_stride = false;
  for (math::WindowAxis* axis : {&back.windows.depth, &back.windows.height, &back.windows.width}) {
    has_stride |= axis->stride != 1;
    std::swap(axis->input, axis->count);
    axis->before = (axis->size - 1) * axis->dilation - axis->before;
  }
  // If the filters are nearly as large as the input, most multiplications would be with padding.
  const bool flips = !has_stride && back.windows.count() <= 4 * sizes.windows.count();
  if (flips && winograd_input_grad(back, y, weight, out)) return true;
  if (!(flips && suits_depthwise(back))) {
    if (suits_depthwise(sizes)) return depthwise_input_grad(sizes, y, weight, out), true;
    // Flipping the weight costs as much as applying it to some dozens of windows.
    if (!flips || !is_worthwhile(back) || sizes.samples * back.windows.count() < 256) return false;
  }
  const Array filters = dense(weight, compute_dtype(out.dtype()));
  // The flipped convolution multiplies weights with padding that the forward one does not have.
  const bool is_finite = visit_float_compute(filters.dtype(), [&]<class T>(T) {
    return std::all_of(filters.data<T>(), filters.data<T>() + filters.numel(),
                       [](T each) { return std::isfinite(each); });
  });
  if (!is_finite) return false;
  const Array mirrored({filters.numel()}, filters.dtype());
  const int64_t taps = sizes.windows.taps();
  visit_float_compute(filters.dtype(), [&]<class T>(T) {
    parallel_for(sizes.groups * back.filters, kTaskElements / back.filter_size(),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i) {
                     const T* from = filters.data<T>() +
                                     i / sizes.channels * sizes.filters * sizes.filter_size() +
                                     i % sizes.channels * taps;
                     T* to = mirrored.data<T>() + i * back.filter_size();
                     for (int64_t j = 0; j < sizes.filters; ++j, from += sizes.filter_size()) {
                       to = std::reverse_copy(from, from + taps, to);
                     }
                   }
                 });
  });
  return convolve_directly(back, y, mirrored, bias, out);
}

const KernelRegistration registration(DeviceKind::Cpu, {{kConvolveKey, direct_conv},
                                                        {kInputGradKey, direct_input_grad}});

}  // namespace
}  // namespace gs::cpu
