// The CUDA kernels between attention's matrix products. A group of threads takes one row of scores,
// and scales, masks, normalizes and drops them in one launch. No mask is ever stored.
#pragma once

#include <limits>

#include "kernels/attention/query_blocks.h"
#include "kernels/loops/cuda/groups.cuh"
#include "kernels/random/distributions.h"

namespace gs::cuda {

// The mask that dropout drew for one of its blocks.
struct DropoutMask {
  math::Bernoulli kept;
  int64_t count;
  int64_t keys;
};

// The scores of one block of queries, as [batch, key heads, queries, group, keys]. A group is the
// query heads that share a key head.
struct ScoreRows {
  int64_t rows;
  int64_t key_heads;
  int64_t group;
  attention::QueryBlock block;
  int64_t row_stride;  // That of the scores, and of every array that is computed from them.
  int width;           // The threads that take a row.
  bool causal;
  double scale;
  Elements mask{};                        // Its data is null if there is none.
  std::array<int64_t, 4> mask_strides{};  // Along [batch, heads, queries, keys].
  int64_t dropout_block = 0;              // It is 0 without dropout.
  double kept_factor = 1;
  std::array<DropoutMask, attention::kMostGpuBlock / attention::kDropoutBlock> dropout{};
};

// The reductions along a row, for `ThreadGroup`.
template <class T>
struct RowPeak {
  __device__ static T combine(T a, T b) { return a > b ? a : b; }
};
struct RowSums {
  template <class T>
  __device__ static std::array<T, 2> combine(std::array<T, 2> a, std::array<T, 2> b) {
    return {a[0] + b[0], a[1] + b[1]};
  }
};

// One thread's share of one row. A thread beyond the last row has no keys, but must still take part
// in its block's barriers.
template <class T>
class ScoreRow {
 public:
  static constexpr int kWidth = 4;
  using Lanes = AlignedVector<T, kWidth>;

  __device__ ScoreRow(const ScoreRows& all, const T* scores)
      : all_(all), group_(all.width), start_(group_.index() * all.row_stride), scores_(scores) {
    if (group_.index() >= all.rows) return;
    const int64_t of_group = group_.index() / all.group;
    const int64_t of_head = of_group / all.block.count;
    const int64_t query = of_group - of_head * all.block.count;
    const int64_t batch = of_head / all.key_heads;
    // This numbers the query heads of the whole batch.
    const int64_t head = of_head * all.group + (group_.index() - of_group * all.group);
    const int64_t position = all.block.first + query;
    keys_ = all.block.keys;
    visible_ = all.causal && position + 1 < keys_ ? position + 1 : keys_;
    mask_start_ = batch * all.mask_strides[0] + position * all.mask_strides[2] +
                  (head - batch * all.key_heads * all.group) * all.mask_strides[1];
    if (all.dropout_block == 0) return;
    dropout_ = &all.dropout[query / all.dropout_block];
    dropout_start_ = (head * dropout_->count + query % all.dropout_block) * dropout_->keys;
  }

  // Finds the largest logit, which `terms` subtracts so that no exponential overflows.
  __device__ __forceinline__ void find_peak() {
    T peak = -kInfinity;
    for_each_visible([&](int64_t at) {
      const Lanes z = logits(at);
      GS_UNROLL(64)
      for (int lane = 0; lane < kWidth; ++lane) peak = RowPeak<T>::combine(z.lanes[lane], peak);
    });
    peak = group_.template combined<RowPeak<T>>(peak);
    peak_ = peak == -kInfinity ? 0 : peak;
  }
  __device__ std::array<T, 2> summed(std::array<T, 2> own) const {
    return group_.template combined<RowSums>(own);
  }

  // Calls `visit(at)` for each of this thread's vectors that has a key which the query may see.
  __device__ __forceinline__ void for_each_visible(const auto& visit) const {
    GS_UNROLL(1)
    for (int64_t at = group_.member() * kWidth; at < visible_; at += group_.width() * kWidth) {
      visit(at);
    }
  }
  // Writes zeros to all other vectors of the row.
  template <class Stored>
  __device__ void clear_hidden(Stored* to) const {
    const int64_t first = divide_up(visible_, kWidth) + group_.member();
    GS_UNROLL(1)
    for (int64_t at = first * kWidth; at < keys_; at += group_.width() * kWidth) {
      store(to, at, Lanes{});
    }
  }

  // A lane that the query may not see is zero. `store` writes it too, for which the rows are
  // padded.
  __device__ __forceinline__ Lanes load(const T* from, int64_t at) const {
    return Lanes::load_first(from + start_ + at, visible_from(at));
  }
  template <class Stored>
  __device__ __forceinline__ void store(Stored* to, int64_t at, const Lanes& values) const {
    AlignedVector<Stored, kWidth> stored;
    GS_UNROLL(64)
    for (int lane = 0; lane < kWidth; ++lane) {
      stored.lanes[lane] =
          lane < visible_from(at) ? converted<Stored>(values.lanes[lane]) : Stored{};
    }
    stored.store(to + start_ + at);
  }

  // The softmax's numerators, which are 0 for the keys that are masked.
  __device__ __forceinline__ Lanes terms(int64_t at) const {
    Lanes z = logits(at);
    GS_UNROLL(64)
    for (int lane = 0; lane < kWidth; ++lane) z.lanes[lane] = std::exp(z.lanes[lane] - peak_);
    return z;
  }

  // Returns a bit for each lane that dropout keeps.
  __device__ __forceinline__ unsigned kept(int64_t at) const {
    if (dropout_ == nullptr) return ~0U;
    constexpr int64_t kPerDraw = math::Bernoulli::kPerDraw;
    const int64_t first = dropout_start_ + at;
    unsigned bits = 0;
    GS_UNROLL(1)
    for (int64_t draw = first / kPerDraw, shift = 0; draw * kPerDraw < first + kWidth;
         ++draw, shift += kPerDraw) {
      const auto drawn = dropout_->kept.bits(draw);
      GS_UNROLL(64)
      for (int i = 0; i < kPerDraw; ++i) bits |= dropout_->kept.sample(drawn, i) << (shift + i);
    }
    return bits >> first % kPerDraw;
  }
  __device__ T dropped(T value, unsigned kept, int lane) const {
    return (kept >> lane & 1) != 0 ? value * static_cast<T>(all_.kept_factor) : 0;
  }

 private:
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();

  __device__ int visible_from(int64_t at) const {
    return visible_ - at >= kWidth ? kWidth : visible_ > at ? static_cast<int>(visible_ - at) : 0;
  }

  __device__ __forceinline__ Lanes bias(int64_t at, int count) const {
    const int64_t step = all_.mask_strides[3];
    Lanes values{};
    if (all_.mask.data == nullptr) return values;
    if (step == 1) values = load_lanes<T, kWidth>(all_.mask, mask_start_ + at, count);
    GS_UNROLL(64)
    for (int lane = 0; lane < kWidth; ++lane) {
      T& value = values.lanes[lane];
      if (step != 1 && lane < count) value = all_.mask.load<T>(mask_start_ + (at + lane) * step);
      if (all_.mask.dtype == DType::Bool) value = value != 0 ? 0 : -kInfinity;
    }
    return values;
  }

  // A masked score gives -inf even if it is NaN.
  __device__ __forceinline__ Lanes logits(int64_t at) const {
    const int count = visible_from(at);
    Lanes z = load(scores_, at);
    const Lanes added = bias(at, count);
    GS_UNROLL(64)
    for (int lane = 0; lane < kWidth; ++lane) {
      const bool is_masked = lane >= count || added.lanes[lane] == -kInfinity;
      z.lanes[lane] =
          is_masked ? -kInfinity : z.lanes[lane] * static_cast<T>(all_.scale) + added.lanes[lane];
    }
    return z;
  }

  const ScoreRows& all_;
  ThreadGroup group_;
  int64_t start_;
  const T* scores_;
  int64_t keys_ = 0;
  int64_t visible_ = 0;  // The query attends to no key from here on.
  int64_t mask_start_ = 0;
  const DropoutMask* dropout_ = nullptr;
  int64_t dropout_start_ = 0;
  T peak_ = 0;
};

// Computes the weights, after dropout. If `Stored` is `T`, they may overwrite the scores.
template <class Stored, class T = ComputeType<Stored>>
__global__ void __launch_bounds__(kThreads)
    attention_weights_kernel(const __grid_constant__ ScoreRows all, const T* scores,
                             Stored* weights) {
  using Row = ScoreRow<T>;
  Row row(all, scores);
  row.find_peak();
  T total = 0;
  row.for_each_visible([&](int64_t at) {
    const auto terms = row.terms(at);
    GS_UNROLL(64)
    for (int lane = 0; lane < Row::kWidth; ++lane) total += terms.lanes[lane];
  });
  total = row.summed({total, 0})[0];
  const T inverse = 1 / (total == 0 ? 1 : total);
  row.for_each_visible([&](int64_t at) {
    auto terms = row.terms(at);
    const unsigned kept = row.kept(at);
    GS_UNROLL(64)
    for (int lane = 0; lane < Row::kWidth; ++lane) {
      terms.lanes[lane] = row.dropped(terms.lanes[lane] * inverse, kept, lane);
    }
    row.store(weights, at, terms);
  });
  row.clear_hidden(weights);
}

// Computes the weights again, and from their gradient that of the logits. With p for the softmax
// and g for its gradient, that is `p * (g - sum(p * g))`. The scale is left to the next GEMMs,
// since it would push small values out of float16's range. If `Stored` is `T`, the two results may
// overwrite the two inputs.
template <class Stored, class T = ComputeType<Stored>>
__global__ void __launch_bounds__(kThreads)
    attention_slopes_kernel(const __grid_constant__ ScoreRows all, const T* scores,
                            const T* for_weights, Stored* weights, Stored* for_scores) {
  using Row = ScoreRow<T>;
  Row row(all, scores);
  row.find_peak();
  std::array<T, 2> sums{};
  row.for_each_visible([&](int64_t at) {
    const auto terms = row.terms(at);
    const auto given = row.load(for_weights, at);
    const unsigned kept = row.kept(at);
    GS_UNROLL(64)
    for (int lane = 0; lane < Row::kWidth; ++lane) {
      sums[0] += terms.lanes[lane];
      sums[1] += terms.lanes[lane] * row.dropped(given.lanes[lane], kept, lane);
    }
  });
  sums = row.summed(sums);
  const T inverse = 1 / (sums[0] == 0 ? 1 : sums[0]);
  const T mean = sums[1] * inverse;
  row.for_each_visible([&](int64_t at) {
    auto terms = row.terms(at);
    auto slopes = row.load(for_weights, at);
    const unsigned kept = row.kept(at);
    GS_UNROLL(64)
    for (int lane = 0; lane < Row::kWidth; ++lane) {
      const T p = terms.lanes[lane] * inverse;
      const T g = row.dropped(slopes.lanes[lane], kept, lane);
      slopes.lanes[lane] = p * (g - mean);
      terms.lanes[lane] = row.dropped(p, kept, lane);
    }
    row.store(weights, at, terms);
    row.store(for_scores, at, slopes);
  });
  row.clear_hidden(weights);
  row.clear_hidden(for_scores);
}

}  // namespace gs::cuda
