// Batch, instance and group norm on CUDA, as jobs for the loops of channel_loops.cuh. Each
// direction is three launches: sums over chunks, their totals for each group, and the result.
//
// The arrays are read and written in their own dtype and layout, and all arithmetic is in float32
// or wider. Only the shape decides the order of a sum.
#include <cmath>
#include <limits>

#include "kernels/norm/channel_loops.cuh"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/memory_order.h"

namespace gs::cuda::kernels {
namespace {

// One row of the op's `statistics`. The mean is the sum of two floats, because for large values
// that lie close together the rounding of one could exceed their spread.
struct Statistics {
  __device__ float centred(float x) const { return x - mean - mean_rest; }

  float mean;
  float mean_rest;
  float inverse_std;
  float variance;
};

// A vector with a float for each channel. It may be absent, and then gives a constant.
struct PerChannel {
  PerChannel(const Array& given, float otherwise) : otherwise(otherwise) {
    if (!given.defined()) return;
    values = elements_of(given);
    stride = given.strides()[0];
  }
  __device__ float operator[](int64_t channel) const {
    return values.data != nullptr ? values.load<float>(channel * stride) : otherwise;
  }

  Elements values{};
  int64_t stride = 0;
  float otherwise;
};

// The units of `ChannelLayout` that have one mean and variance, or that belong to one channel. They
// are `runs` runs of `length` consecutive units, one run in each sample.
struct Units {
  __device__ int64_t count() const { return runs * length; }
  __device__ int64_t operator[](int64_t i) const {
    const int64_t run = runs == 1 ? 0 : i / length;
    return first + run * run_stride + (i - run * length);
  }

  int64_t first;
  int64_t runs;
  int64_t length;
  int64_t run_stride;
};

// How the channels and the samples form the sets that are normalized together.
struct Groups {
  GS_HOST_DEVICE int64_t sets() const { return across_samples ? groups : layout.samples * groups; }
  GS_HOST_DEVICE int64_t units_per_set() const {
    return (across_samples ? layout.samples : 1) * per_group * layout.chunks;
  }
  __device__ int64_t set_of(int64_t sample, int64_t channel) const {
    return (across_samples ? 0 : sample * groups) +
           (per_group == 1 ? channel : channel / per_group);
  }
  __device__ Units units_of_set(int64_t set) const {
    const int64_t length = per_group * layout.chunks;
    return {set * length, across_samples ? layout.samples : 1, length, groups * length};
  }
  __device__ Units units_of_channel(int64_t channel) const {
    return {channel * layout.chunks, layout.samples, layout.chunks,
            layout.channels * layout.chunks};
  }

  ChannelLayout layout;
  int64_t groups;
  int64_t per_group;  // The channels in a group.
  bool across_samples;
};

// Finds the mean and the sum of squared deviations of each unit. A thread sums the deviations from
// its own first element, and threads are merged by the formula of Chan, Golub and LeVeque.
struct SumMoments {
  static constexpr bool kReadsGradient = false;
  struct Channel {
    float first, sum, squares;
  };
  struct Partial {
    double mean;
    float squares;
    float count;
  };

  __device__ static Channel begin(int64_t /*sample*/, int64_t /*channel*/, float first) {
    return {first, 0, 0};
  }
  __device__ static void step(Channel& own, float x, float /*gradient*/) {
    own.sum += x - own.first;
    own.squares += (x - own.first) * (x - own.first);
  }
  __device__ static Partial end(const Channel& own, int count) {
    if (count == 0) return {};
    const float offset = own.sum / static_cast<float>(count);
    const float squares = own.squares - own.sum * offset;
    return {double{own.first} + offset, squares < 0 ? 0 : squares, static_cast<float>(count)};
  }
  __device__ static Partial combine(const Partial& a, const Partial& b) {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const float share = b.count / (a.count + b.count);
    const auto gap = static_cast<float>(b.mean - a.mean);
    return {a.mean + (b.mean - a.mean) * share,
            a.squares + b.squares + gap * gap * (a.count * share), a.count + b.count};
  }

  Partial* partials;
};

__global__ void __launch_bounds__(kThreads)
    statistics_kernel(Groups all, const SumMoments::Partial* partials, float epsilon, int width,
                      Statistics* statistics) {
  const ThreadGroup group(width);
  const bool has_set = group.index() < all.sets();
  const Units units = all.units_of_set(group.index());
  SumMoments::Partial total{};
  for (int64_t i = group.member(); has_set && i < units.count(); i += width) {
    total = SumMoments::combine(total, partials[units[i]]);
  }
  total = group.combined<SumMoments>(total);
  if (!has_set || group.member() != 0) return;
  const auto mean = static_cast<float>(total.mean);
  const float variance = total.squares / total.count;
  // An overflow gives NaN, because a result of 0 would hide it.
  const float inverse_std = variance == std::numeric_limits<float>::infinity()
                                ? std::numeric_limits<float>::quiet_NaN()
                                : 1 / std::sqrt(variance + epsilon);
  statistics[group.index()] = {mean, static_cast<float>(total.mean - mean), inverse_std, variance};
}

// The last step of the forward pass, for one channel.
struct Affine {
  float mean, mean_rest, factor, bias;
};

struct ApplyAffine {
  static constexpr bool kReadsGradient = false;
  using Channel = Affine;

  __device__ static float step(const Affine& own, float x, float /*gradient*/) {
    return (x - own.mean - own.mean_rest) * own.factor + own.bias;
  }
  // It takes the mean and a factor from the statistics if there are any.
  __device__ Affine begin(int64_t sample, int64_t channel, float /*first*/) const {
    if (statistics == nullptr) return {centre[channel], 0, weight[channel], bias[channel]};
    const Statistics& own = statistics[all.set_of(sample, channel)];
    return {own.mean, own.mean_rest, own.inverse_std * weight[channel], bias[channel]};
  }

  Groups all;
  const Statistics* statistics;
  PerChannel centre, weight, bias;
};

// With y for the normalized input and g for the result's gradient, it sums g and g * y.
struct SumGradients {
  static constexpr bool kReadsGradient = true;
  struct Partial {
    float plain, weighted;
  };
  struct Channel {
    Statistics statistics;
    Partial sums;
  };

  __device__ Channel begin(int64_t sample, int64_t channel, float /*first*/) const {
    return {statistics[all.set_of(sample, channel)], {}};
  }
  __device__ static void step(Channel& own, float x, float gradient) {
    own.sums.plain += gradient;
    own.sums.weighted += gradient * (own.statistics.centred(x) * own.statistics.inverse_std);
  }
  __device__ static Partial end(const Channel& own, int /*count*/) { return own.sums; }
  __device__ static Partial combine(Partial a, Partial b) {
    return {a.plain + b.plain, a.weighted + b.weighted};
  }

  Groups all;
  const Statistics* statistics;
  Partial* partials;
};

// The first groups of threads add up a channel each, which gives the gradients of the bias and the
// weight. The others find a set's means of `weight * g` and of `weight * g * y`.
__global__ void __launch_bounds__(kThreads)
    totals_kernel(Groups all, const SumGradients::Partial* partials, PerChannel weight, int width,
                  float* for_weight, float* for_bias, SumGradients::Partial* means) {
  const ThreadGroup group(width);
  const ChannelLayout& layout = all.layout;
  const int64_t set = group.index() - layout.channels;
  const Units units = set < 0 ? all.units_of_channel(group.index()) : all.units_of_set(set);
  SumGradients::Partial total{};
  for (int64_t i = group.member(); set < all.sets() && i < units.count(); i += width) {
    const int64_t unit = units[i];
    const float factor = set < 0 ? 1 : weight[unit / layout.chunks % layout.channels];
    total = SumGradients::combine(
        total, {partials[unit].plain * factor, partials[unit].weighted * factor});
  }
  total = group.combined<SumGradients>(total);
  if (set >= all.sets() || group.member() != 0) return;
  if (set < 0) {
    for_bias[group.index()] = total.plain;
    for_weight[group.index()] = total.weighted;
  } else {
    const auto count = static_cast<float>(units.runs * all.per_group * layout.positions);
    means[set] = {total.plain / count, total.weighted / count};
  }
}

struct InputGradient {
  static constexpr bool kReadsGradient = true;
  struct Channel {
    Statistics statistics;
    SumGradients::Partial means;
    float weight;
  };

  __device__ Channel begin(int64_t sample, int64_t channel, float /*first*/) const {
    const int64_t set = all.set_of(sample, channel);
    return {statistics[set], means[set], weight[channel]};
  }
  __device__ static float step(const Channel& own, float x, float gradient) {
    const float factor = own.statistics.inverse_std;
    const float y = own.statistics.centred(x) * factor;
    return (gradient * own.weight - own.means.plain - y * own.means.weighted) * factor;
  }

  Groups all;
  const Statistics* statistics;
  const SumGradients::Partial* means;
  PerChannel weight;
};

// The result is dense, and has the layout that the shape rule chose from the input's. With one
// position, the channels lie side by side in either.
Groups groups_for(const Array& out, int64_t groups, bool across_samples) {
  const bool channels_last = out.shape()[2] == 1 || !out.is_contiguous();
  return {channel_layout(out.shape(), channels_last, across_samples), groups,
          out.shape()[1] / groups, across_samples};
}

// Returns the array itself if it has the dtype and the layout of `out`, and otherwise a copy.
Array laid_out_as(const Array& out, const Array& array) {
  const Dims order = memory_order(out.geometry());
  if (array.dtype() == out.dtype() && permuted(array, order).is_contiguous()) return array;
  Array copy = allocate_in_order(out.shape(), out.dtype(), out.place(), order);
  copy_array(array, copy);
  return copy;
}

template <class T>
Array scratch_for(int64_t count, Place place) {
  return {{count, static_cast<int64_t>(sizeof(T))}, DType::UInt8, place};
}

// The threads that add up this many partial results.
int width_for(int64_t units) { return group_width<float>(units * kLanes<float>); }

}  // namespace

void normalize_groups(const Array& x, const Array& weight, const Array& bias, int64_t groups,
                      bool across_samples, double epsilon, const Array& out,
                      const Array& statistics) {
  const Groups all = groups_for(out, groups, across_samples);
  const Array input = laid_out_as(out, x);
  const Array partials = scratch_for<SumMoments::Partial>(all.layout.units(), out.place());
  for_each_channel(SumMoments{pointer<SumMoments::Partial>(partials)}, all.layout, input, {}, {});
  const int width = width_for(all.units_per_set());
  launch(Device::use(out.place()), all.sets() * width, statistics_kernel, all,
         pointer<SumMoments::Partial>(partials), static_cast<float>(epsilon), width,
         pointer<Statistics>(statistics));
  for_each_channel(
      ApplyAffine{all, pointer<Statistics>(statistics), {{}, 0}, {weight, 1}, {bias, 0}},
      all.layout, input, {}, out);
}

void normalize_groups_backward(const Array& gradient, const Array& x, const Array& weight,
                               const Array& statistics, int64_t groups, bool across_samples,
                               const Array& for_x, const Array& for_weight, const Array& for_bias) {
  using Sums = SumGradients::Partial;
  const Groups all = groups_for(for_x, groups, across_samples);
  const Array input = laid_out_as(for_x, x);
  const Array given = laid_out_as(for_x, gradient);
  const Array kept = dense(statistics, DType::Float32);
  const Array partials = scratch_for<Sums>(all.layout.units(), for_x.place());
  const Array means = scratch_for<Sums>(all.sets(), for_x.place());
  for_each_channel(SumGradients{all, pointer<Statistics>(kept), pointer<Sums>(partials)},
                   all.layout, input, given, {});
  const int width =
      width_for(std::max(all.units_per_set(), all.layout.samples * all.layout.chunks));
  launch(Device::use(for_x.place()), (all.layout.channels + all.sets()) * width, totals_kernel, all,
         pointer<Sums>(partials), {weight, 1}, width, pointer<float>(for_weight),
         pointer<float>(for_bias), pointer<Sums>(means));
  for_each_channel(InputGradient{all, pointer<Statistics>(kept), pointer<Sums>(means), {weight, 1}},
                   all.layout, input, given, for_x);
}

void scale_channels(const Array& x, const Array& centre, const Array& factor, const Array& bias,
                    const Array& out) {
  if (out.numel() == 0) return;
  const Groups all = groups_for(out, 1, true);
  for_each_channel(ApplyAffine{all, nullptr, {centre, 0}, {factor, 1}, {bias, 0}}, all.layout,
                   laid_out_as(out, x), {}, out);
}

}  // namespace gs::cuda::kernels
