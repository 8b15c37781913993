// Batch, group, instance and layer normalization and their gradients on the CPU. They compute what
// `_standardise` does, but keep their sums in registers and store nothing between passes.
//
// A group is normalized as one. Its elements lie in runs, each of which is either one channel's
// positions, or, if there is only one position, consecutive channels.
#include "kernels/devices/cpu/scratch.h"
#include "kernels/loops/cpu/reduce_simd.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"

namespace gs::cpu::kernels {
namespace {

using L = Lanes<float>;
using Value = L::Value;

// The mean is `rough + missed`. The second part corrects the rounding of the first.
struct Statistics {
  float rough;
  float missed;
  float factor;
  float variance;
};

// A loop's body is written once, for a `Vector` and for the `Single` elements of its tail.
struct Vector {
  static Value load(const float* from) { return L::load(from); }
  static Value load(const BFloat16* from) { return math::load_widened(from); }
  static void store(float* to, Value value) { L::store(to, value); }
  static void store(BFloat16* to, Value value) {
    std::array<BFloat16, 2 * L::kCount> twice;
    math::store_rounded(twice.data(), value, value);
    std::memcpy(to, twice.data(), sizeof twice / 2);
  }
};

struct Single {
  static float load(const auto* from) { return convert<float>(*from); }
  template <class S>
  static void store(S* to, float value) {
    *to = convert<S>(value);
  }
};

[[gnu::always_inline]] inline void for_elements(int64_t count, const auto& body) {
  int64_t i = 0;
  for (; i + L::kCount <= count; i += L::kCount) body(Vector(), i);
  for (; i < count; ++i) body(Single(), i);
}

// Sums the pairs that `terms` gives. Short parts are summed in float32, and their totals in
// float64.
[[gnu::always_inline]] inline std::array<double, 2> sum_pairs(int64_t count, const auto& terms) {
  std::array<double, 2> totals{};
  const int64_t whole = count & -L::kCount;
  for (int64_t i = 0; i < whole;) {
    std::array<Value, 4> sums{Value(0.0F), Value(0.0F), Value(0.0F), Value(0.0F)};
    const auto add = [&](size_t which) {
      const auto [first, second] = terms(Vector(), std::exchange(i, i + L::kCount));
      sums[which] += first;
      sums[which + 1] += second;
    };
    const int64_t end = std::min(whole, i + 128 * L::kCount);
    while (i + 2 * L::kCount <= end) add(0), add(2);
    if (i < end) add(0);
    totals[0] += reduce_lanes<Sum, float>(sums[0] + sums[2]);
    totals[1] += reduce_lanes<Sum, float>(sums[1] + sums[3]);
  }
  for (int64_t i = whole; i < count; ++i) {
    const auto [first, second] = terms(Single(), i);
    totals[0] += first;
    totals[1] += second;
  }
  return totals;
}

// How the elements of [samples, channels, positions] are divided into groups.
struct Groups {
  Groups(const Dims& shape, int64_t groups, bool across_samples)
      : channels(shape[1]),
        positions(shape[2]),
        width(channels / groups),
        samples(across_samples ? shape[0] : 1),
        count(across_samples ? groups : shape[0] * groups) {}

  int64_t size() const { return samples * width * positions; }
  // Calls `visit(offset, length)` for the part of a group that each sample has.
  void for_parts(int64_t group, const auto& visit) const {
    for (int64_t i = 0; i < samples; ++i) {
      visit((i * channels + group * width) * positions, width * positions);
    }
  }
  // Calls `visit(offset, length, channel)` for each run of a group.
  void for_runs(int64_t group, const auto& visit) const {
    const int64_t first = group * width % channels;
    for_parts(group, [&](int64_t offset, int64_t length) {
      if (positions == 1) return visit(offset, length, first);
      for (int64_t i = 0; i < width; ++i) visit(offset + i * positions, positions, first + i);
    });
  }

  int64_t channels;
  int64_t positions;
  int64_t width;    // The channels of a group.
  int64_t samples;  // Those of a group.
  int64_t count;
};

// Calls `visit(values)`, where `values(lanes, i)` is the weight of element i of a run.
[[gnu::always_inline]] inline void with_channel(const Groups& groups, const float* per_channel,
                                                const auto& visit) {
  if (groups.positions == 1)
    return visit([=](auto lanes, int64_t i) { return lanes.load(per_channel + i); });
  visit([value = *per_channel](auto /*lanes*/, int64_t /*i*/) { return value; });
}

template <class S>
[[gnu::flatten]] Statistics measure(const Groups& groups, int64_t group, const S* x,
                                    float epsilon) {
  const auto size = static_cast<double>(groups.size());
  double sum = 0;
  groups.for_parts(group,
                   [&](int64_t at, int64_t length) { sum += reduce_row<Sum>(x + at, length); });
  const auto rough = static_cast<float>(sum / size);
  // Or the square of the rough mean's error could overflow.
  const float shrink = std::abs(rough) > 1e18F ? 0x1p-50F : 1;
  double missed = 0;
  double squares = 0;
  groups.for_parts(group, [&](int64_t at, int64_t length) {
    const auto sums = sum_pairs(length, [from = x + at, rough, shrink](auto lanes, int64_t i) {
      const auto near = (lanes.load(from + i) - rough) * shrink;
      return std::pair(near, near * near);
    });
    missed += sums[0] / size;
    squares += sums[1] / size;
  });
  const double spread = (squares - missed * missed) / shrink / shrink;
  const auto variance = static_cast<float>(spread < 0 ? 0 : spread);
  return {rough, static_cast<float>(missed / shrink),
          variance == INFINITY ? NAN : 1 / std::sqrt(variance + epsilon), variance};
}

template <class S>
[[gnu::flatten]] void apply(const Groups& groups, int64_t group, Statistics kept, const S* x,
                            const float* weight, const float* bias, S* out) {
  groups.for_runs(group, [&](int64_t at, int64_t length, int64_t channel) {
    const auto standard = [from = x + at, kept](auto lanes, int64_t i) {
      return (lanes.load(from + i) - kept.rough - kept.missed) * kept.factor;
    };
    const float* const scale = weight + channel;
    const float* const shift = bias + channel;
    if (groups.positions == 1) {
      return for_elements(length, [=, to = out + at](auto lanes, int64_t i) {
        lanes.store(to + i, standard(lanes, i) * lanes.load(scale + i) + lanes.load(shift + i));
      });
    }
    for_elements(length, [standard, a = *scale, b = *shift, to = out + at](auto lanes, int64_t i) {
      lanes.store(to + i, standard(lanes, i) * a + b);
    });
  });
}

// Writes the gradient of a group's elements, and adds its terms to those of the weight and the
// bias.
template <class S>
[[gnu::flatten]] void differentiate(const Groups& groups, int64_t group, Statistics kept,
                                    const S* gradient, const S* x, const float* weight, S* for_x,
                                    float* for_weight, float* for_bias) {
  const auto standard = [x, kept](auto lanes, int64_t i) {
    return (lanes.load(x + i) - kept.rough - kept.missed) * kept.factor;
  };
  double level = 0;
  double slope = 0;
  groups.for_runs(group, [&](int64_t at, int64_t length, int64_t channel) {
    if (groups.positions == 1) {
      const auto sums = sum_pairs(length, [=](auto lanes, int64_t i) {
        const auto given = lanes.load(gradient + at + i);
        const auto product = given * standard(lanes, at + i);
        const int64_t own = channel + i;
        lanes.store(for_bias + own, lanes.load(for_bias + own) + given);
        lanes.store(for_weight + own, lanes.load(for_weight + own) + product);
        return std::pair(given * lanes.load(weight + own), product * lanes.load(weight + own));
      });
      level += sums[0];
      slope += sums[1];
      return;
    }
    const auto sums = sum_pairs(length, [=](auto lanes, int64_t i) {
      const auto given = lanes.load(gradient + at + i);
      return std::pair(given, given * standard(lanes, at + i));
    });
    for_bias[channel] += static_cast<float>(sums[0]);
    for_weight[channel] += static_cast<float>(sums[1]);
    level += sums[0] * weight[channel];
    slope += sums[1] * weight[channel];
  });
  const auto mean = static_cast<float>(level / static_cast<double>(groups.size()));
  const auto tilt = static_cast<float>(slope / static_cast<double>(groups.size()));
  groups.for_runs(group, [&](int64_t at, int64_t length, int64_t channel) {
    with_channel(groups, weight + channel, [&](const auto& scale) {
      for_elements(length, [=](auto lanes, int64_t i) {
        const auto given = lanes.load(gradient + at + i) * scale(lanes, i);
        lanes.store(for_x + at + i, (given - mean - standard(lanes, at + i) * tilt) * kept.factor);
      });
    });
  });
}

// Returns a weight or a bias in float32, or a vector of `absent` if there is none.
Array per_channel(const Array& given, int64_t channels, float absent) {
  if (given.defined()) return dense(given, DType::Float32);
  Array filled({channels}, DType::Float32);
  std::fill_n(filled.data<float>(), channels, absent);
  return filled;
}

void visit_stored(DType dtype, const auto& visit) {
  dtype == DType::BFloat16 ? visit(BFloat16{}, dtype) : visit(float{}, DType::Float32);
}

}  // namespace

void normalize_groups(const Array& x, const Array& weight, const Array& bias, int64_t count,
                      bool across_samples, double epsilon, const Array& out,
                      const Array& statistics) {
  const Groups groups(x.shape(), count, across_samples);
  const Array scale = per_channel(weight, groups.channels, 1);
  const Array shift = per_channel(bias, groups.channels, 0);
  visit_stored(x.dtype(), [&]<class S>(S, DType dtype) {
    const Array input = dense(x, dtype);
    const Staged result(out, dtype);
    parallel_for(groups.count, kTaskElements / groups.size(), [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        const Statistics kept =
            measure(groups, group, input.data<S>(), static_cast<float>(epsilon));
        std::memcpy(statistics.data<float>() + 4 * group, &kept, sizeof kept);
        apply(groups, group, kept, input.data<S>(), scale.data<float>(), shift.data<float>(),
              result.data<S>());
      }
    });
    result.finish();
  });
}

// Groups of different samples share channels, so each task then adds to sums of its own.
void normalize_groups_backward(const Array& gradient, const Array& x, const Array& weight,
                               const Array& statistics, int64_t count, bool across_samples,
                               const Array& for_x, const Array& for_weight, const Array& for_bias) {
  const Groups groups(x.shape(), count, across_samples);
  const int64_t channels = groups.channels;
  const Array scale = per_channel(weight, channels, 1);
  const Array kept = dense(statistics, DType::Float32);
  const int64_t least = across_samples ? 1 : std::max<int64_t>(32 * channels / groups.size(), 1);
  const int64_t grain = std::max(kTaskElements / groups.size(), least);
  const int64_t parts = across_samples ? 1 : (groups.count + grain - 1) / grain;
  const Scratch<float> sums(parts * 2 * channels);
  std::fill_n(sums.data(), parts * 2 * channels, 0.0F);
  visit_stored(x.dtype(), [&]<class S>(S, DType dtype) {
    const Array input = dense(x, dtype);
    const Array given = dense(gradient, dtype);
    const Staged result(for_x, dtype);
    parallel_for(groups.count, grain, [&](int64_t begin, int64_t end) {
      float* const own = sums.data() + begin / grain % parts * 2 * channels;
      for (int64_t group = begin; group < end; ++group) {
        Statistics each{};
        std::memcpy(&each, kept.data<float>() + 4 * group, sizeof each);
        differentiate(groups, group, each, given.data<S>(), input.data<S>(), scale.data<float>(),
                      result.data<S>(), own, own + channels);
      }
    });
    result.finish();
  });
  for (int64_t left = parts; left > 1; left -= left / 2) {
    const float* const upper = sums.data() + (left - left / 2) * 2 * channels;
    for_elements(left / 2 * 2 * channels, [lower = sums.data(), upper](auto lanes, int64_t i) {
      lanes.store(lower + i, lanes.load(lower + i) + lanes.load(upper + i));
    });
  }
  std::copy_n(sums.data(), channels, for_weight.data<float>());
  std::copy_n(sums.data() + channels, channels, for_bias.data<float>());
}

}  // namespace gs::cpu::kernels
