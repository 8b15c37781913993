// Attention and its gradient on the CPU, each as one kernel that never holds a whole row of scores
// (FlashAttention: Dao et al., 2022).
//
// A panel of queries meets a block of keys at a time. Scores are stored transposed, with one row
// for each key and one lane for each query. A softmax then needs no reduction across lanes, and the
// micro-kernel reads keys and values as they are, through its tables of offsets.
#include <optional>

#include "kernels/devices/cpu/gemm.h"
#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/transpose_simd.h"
#include "kernels/math/simd/exp.h"
#include "kernels/matmul/micro_kernel_simd.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/memory_order.h"

namespace gs::cpu::kernels {
namespace {

constexpr int64_t kQueries = 64;
constexpr int64_t kKeys = 8 * kTileRows;

// Computes c = a b, or adds that to c. The rows of `b` are padded to whole vectors.
template <class T>
void multiply(Matrix<const T> a, const T* b, int64_t b_stride, T* c, int64_t c_stride, int64_t m,
              int64_t n, int64_t k, bool adds) {
  std::array<int64_t, kTileRows> a_rows;
  for (int64_t i = 0; i < kTileRows; ++i) a_rows[i] = i * a.row_stride;
  TileOffsets columns;
  TileOffsets rows;
  const int64_t most = std::min(k, kTileDepth);
  const int64_t* const a_columns =
      a.column_stride == 1 ? kMultiples<1>.data() : multiples(a.column_stride, most, columns);
  const int64_t* const b_rows =
      b_stride == kQueries ? kMultiples<kQueries>.data() : multiples(b_stride, most, rows);
  for (int64_t l = 0; l < k; l += kTileDepth, adds = true) {
    for (int64_t j = 0; j < n; j += kTileColumns<T>) {
      for (int64_t i = 0; i < m; i += kTileRows) {
        T* const tile = c + i * c_stride + j;
        micro_kernel({&a.at(i, l), a_rows.data(), a_columns, b + l * b_stride + j, b_rows,
                      std::min(kTileDepth, k - l), adds ? tile : nullptr, c_stride, tile, c_stride},
                     std::min(kTileRows, m - i), std::min(kTileColumns<T>, n - j));
      }
    }
  }
}

// The exponential of a number that is at most 0. A result below the normal range is 0.
template <class T>
math::Batch<T> weight_of(math::Batch<T> x) {
  const auto [power, rest] = math::detail::exp_parts(x);
  return math::where(x < math::Batch<T>(-math::detail::kExpLimit<T>), math::Batch<T>(T(0)),
                     math::multiply_add(power, rest, power));
}

// Views [batch, length, heads, depth] as [batch, heads, length, depth].
Array heads_first(const Array& x) { return permuted(x, {0, 2, 1, 3}); }

// The rows of one head, from a tensor with the heads first.
template <class T>
Matrix<T> head_of(const Array& x, int64_t sample, int64_t head) {
  const Dims& strides = x.strides();
  return {x.data<T>() + sample * strides[0] + head * strides[1], strides[2], strides[3]};
}

// What both kernels read. Every array has the heads first, the compute dtype and contiguous rows.
struct Problem {
  Problem(const Array& q, const Array& k, const Array& v, const Array& given_bias, bool causal,
          double scale)
      : dtype(compute_dtype(q.dtype())),
        query(with_contiguous_rows(heads_first(q))),
        key(dense(heads_first(k), dtype)),
        value(dense(heads_first(v), dtype)),
        causal(causal),
        scale(scale) {
    if (!given_bias.defined()) return;
    const Array converted = dense(given_bias, dtype);
    Geometry spread = permuted(converted.geometry(), {0, 1, 2, 3});
    for (size_t axis = 0; axis < 4; ++axis) spread.strides[axis] *= spread.shape[axis] > 1 ? 1 : 0;
    bias = converted.with_geometry(spread);
  }

  Array with_contiguous_rows(const Array& x) const {
    return x.dtype() == dtype && x.strides()[3] == 1 ? x : clone(x, dtype);
  }
  int64_t heads() const { return query.shape()[1]; }
  int64_t group() const { return heads() / key.shape()[1]; }
  int64_t queries() const { return query.shape()[2]; }

  DType dtype;
  Array query;
  Array key;
  Array value;
  Array bias;
  bool causal;
  double scale;
};

// Up to kQueries consecutive queries of one head.
template <class T>
class Panel {
 public:
  using L = Lanes<T>;
  using Value = typename L::Value;

  Panel(const Problem& problem, int64_t sample, int64_t head, int64_t first)
      : problem_(problem),
        sample_(sample),
        head_(head),
        first_(first),
        count_(std::min(kQueries, problem.queries() - first)),
        width_((count_ + L::kCount - 1) & -L::kCount),
        depth_(problem.key.shape()[3]),
        value_depth_(problem.value.shape()[3]),
        keys_(problem.causal ? std::min(first + count_, problem.key.shape()[2])
                             : problem.key.shape()[2]),
        key_(head_of<const T>(problem.key, sample, head / problem.group())),
        value_(head_of<const T>(problem.value, sample, head / problem.group())),
        query_(depth_ * kQueries) {
    load_transposed(problem.query, query_.data());
  }

  void attend(const Array& out, const Array& statistics) {
    const Scratch<T> sums(value_depth_ * kQueries);
    alignas(64) std::array<T, kQueries> peaks;
    alignas(64) std::array<T, kQueries> totals{};
    peaks.fill(-kInfinity);
    for (int64_t begin = 0; begin < keys_; begin += kKeys) {
      const int64_t count = std::min(kKeys, keys_ - begin);
      score(begin, count);
      for (int64_t j = 0; j < width_; j += L::kCount) {
        const Value old = L::load(&peaks[j]);
        Value peak = old;
        for (int64_t i = 0; i < count; ++i) peak = xsimd::max(peak, L::load(score_at(i, j)));
        const Value shift = finite_shift(peak);
        const Value shrink = weight_of(old - shift);
        Value total(T(0));
        for (int64_t i = 0; i < count; ++i) {
          const Value weight = weight_of(L::load(score_at(i, j)) - shift);
          L::store(score_at(i, j), weight);
          total += weight;
        }
        L::store(&peaks[j], peak);
        L::store(&totals[j], L::load(&totals[j]) * shrink + total);
        if (begin > 0 && !xsimd::all(shrink == Value(T(1)))) scale_lanes(sums.data() + j, shrink);
      }
      multiply(value_.from(begin, 0).transposed(), scores_.data(), kQueries, sums.data(), kQueries,
               value_depth_, width_, count, begin > 0);
    }
    for (int64_t j = 0; j < width_; j += L::kCount) {
      const Value total = L::load(&totals[j]);
      const Value inverse = Value(T(1)) / math::where(total == Value(T(0)), Value(T(1)), total);
      scale_lanes(sums.data() + j, inverse);
      L::store(&totals[j], inverse);
      L::store(&peaks[j], finite_shift(L::load(&peaks[j])));
    }
    store_transposed(sums.data(), out);
    const Matrix<T> kept = head_of<T>(statistics, sample_, head_);
    std::copy_n(peaks.data(), count_, &kept.at(0, first_));
    std::copy_n(totals.data(), count_, &kept.at(1, first_));
  }

  // Writes the queries' gradients, and adds to those of the keys and values.
  void differentiate(const Array& gradient, const Array& out, const Array& statistics,
                     const Array& for_query, T* for_key, T* for_value) {
    alignas(64) std::array<T, kQueries> shifts{};
    alignas(64) std::array<T, kQueries> inverses{};
    alignas(64) std::array<T, kQueries> levels{};  // The weighted mean of the weights' gradients.
    const Matrix<const T> kept = head_of<const T>(statistics, sample_, head_);
    std::copy_n(&kept.at(0, first_), count_, shifts.data());
    std::copy_n(&kept.at(1, first_), count_, inverses.data());
    const Scratch<T> given(value_depth_ * kQueries);
    const Scratch<T> sums(std::max(depth_, value_depth_) * kQueries);
    load_transposed(gradient, given.data());
    load_transposed(out, sums.data());
    for (int64_t j = 0; j < width_; j += L::kCount) {
      Value level(T(0));
      for (int64_t at = j; at < value_depth_ * kQueries; at += kQueries) {
        level = math::multiply_add(L::load(given.data() + at), L::load(sums.data() + at), level);
      }
      L::store(&levels[j], level);
    }
    const Scratch<T> query_rows(kQueries * padded(depth_));
    const Scratch<T> given_rows(kQueries * padded(value_depth_));
    load_rows(problem_.query, query_rows.data());
    load_rows(gradient, given_rows.data());

    alignas(64) std::array<T, kKeys * kQueries> slopes;
    const Value scale(static_cast<T>(problem_.scale));
    for (int64_t begin = 0; begin < keys_; begin += kKeys) {
      const int64_t count = std::min(kKeys, keys_ - begin);
      score(begin, count);
      multiply(value_.from(begin, 0), given.data(), kQueries, slopes.data(), kQueries, count,
               width_, value_depth_, false);
      for (int64_t j = 0; j < width_; j += L::kCount) {
        const Value shift = L::load(&shifts[j]);
        const Value inverse = L::load(&inverses[j]);
        const Value level = L::load(&levels[j]);
        for (int64_t at = j; at < count * kQueries; at += kQueries) {
          const Value weight = weight_of(L::load(&scores_[at]) - shift) * inverse;
          L::store(&scores_[at], weight);
          L::store(&slopes[at], (L::load(&slopes[at]) - level) * scale * weight);
        }
      }
      multiply<T>({scores_.data(), kQueries, 1}, given_rows.data(), padded(value_depth_),
                  for_value + begin * value_depth_, value_depth_, count, value_depth_, count_,
                  true);
      multiply<T>({slopes.data(), kQueries, 1}, query_rows.data(), padded(depth_),
                  for_key + begin * depth_, depth_, count, depth_, count_, true);
      multiply(key_.from(begin, 0).transposed(), slopes.data(), kQueries, sums.data(), kQueries,
               depth_, width_, count, begin > 0);
    }
    store_transposed(sums.data(), for_query);
  }

 private:
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();

  static int64_t padded(int64_t length) { return (length + L::kCount - 1) & -L::kCount; }
  // A query that has seen no key has the peak -inf, and its weights must still be zeros.
  static Value finite_shift(Value peak) {
    return math::where(peak == Value(-kInfinity), Value(T(0)), peak);
  }
  T* score_at(int64_t key, int64_t query) { return &scores_[key * kQueries + query]; }
  Matrix<T> rows_of(const Array& x) const { return head_of<T>(x, sample_, head_).from(first_, 0); }

  void load_transposed(const Array& x, T* to) const {
    if (count_ < width_) std::fill_n(to, x.shape()[3] * kQueries, T(0));
    transpose<T>(rows_of(x).data, x.strides()[2], count_, x.shape()[3], to, kQueries);
  }
  void store_transposed(const T* from, const Array& x) const {
    transpose(from, kQueries, x.shape()[3], count_, rows_of(x).data, x.strides()[2]);
  }
  void load_rows(const Array& x, T* to) const {
    const int64_t length = x.shape()[3];
    const Matrix<T> rows = rows_of(x);
    for (int64_t i = 0; i < count_; ++i, to += padded(length)) {
      std::fill(std::copy_n(&rows.at(i, 0), length, to), to + padded(length), T(0));
    }
  }
  void scale_lanes(T* sums, Value factor) const {
    for (int64_t i = 0; i < value_depth_; ++i, sums += kQueries)
      L::store(sums, L::load(sums) * factor);
  }

  // Sets `scores_` to the scaled and masked scores of a block of keys.
  void score(int64_t begin, int64_t count) {
    multiply(key_.from(begin, 0), query_.data(), kQueries, scores_.data(), kQueries, count, width_,
             depth_, false);
    const Value scale(static_cast<T>(problem_.scale));
    const auto apply = [&](const auto& bias_at) {
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t j = 0; j < width_; j += L::kCount) {
          const Value bias = bias_at(i, j);
          const Value sum = math::multiply_add(L::load(score_at(i, j)), scale, bias);
          L::store(score_at(i, j), math::where(bias == Value(-kInfinity), bias, sum));
        }
      }
    };
    if (!problem_.bias.defined()) {
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t j = 0; j < width_; j += L::kCount) {
          L::store(score_at(i, j), L::load(score_at(i, j)) * scale);
        }
      }
    } else if (const Matrix<T> bias = rows_of(problem_.bias).from(0, begin); bias.row_stride == 0) {
      apply([&](int64_t i, int64_t /*j*/) { return Value(bias.at(0, i)); });
    } else {
      alignas(64) std::array<T, kKeys * kQueries> turned;
      if (count_ < width_) turned.fill(0);
      transpose<T>(bias.data, bias.row_stride, count_, bias.column_stride == 0 ? 1 : count,
                   turned.data(), kQueries);
      const int64_t step = bias.column_stride * kQueries;
      apply([&](int64_t i, int64_t j) { return L::load(&turned[i * step + j]); });
    }
    // A key is hidden from the queries before it.
    for (int64_t i = std::max<int64_t>(first_ - begin, 0); problem_.causal && i < count; ++i) {
      std::fill_n(score_at(i, 0), begin + i - first_, -kInfinity);
    }
  }

  const Problem& problem_;
  int64_t sample_;
  int64_t head_;
  int64_t first_;
  int64_t count_;
  int64_t width_;  // `count_`, rounded up to whole vectors.
  int64_t depth_;
  int64_t value_depth_;
  int64_t keys_;  // How many of them any of these queries attends to.
  Matrix<const T> key_;
  Matrix<const T> value_;
  Scratch<T> query_;
  alignas(64) std::array<T, kKeys * kQueries> scores_;
};

}  // namespace

void flash_attention(const Array& query, const Array& key, const Array& value, const Array& bias,
                     bool causal, double scale, const Array& out, const Array& statistics) {
  const Problem problem(query, key, value, bias, causal, scale);
  const Array result = heads_first(out);
  const int64_t panels = (problem.queries() + kQueries - 1) / kQueries;
  visit_float_compute(problem.dtype, [&]<class T>(T) {
    parallel_tasks(query.shape()[0] * problem.heads() * panels, [&](int64_t task) {
      const int64_t head = task / panels;
      Panel<T>(problem, head / problem.heads(), head % problem.heads(), task % panels * kQueries)
          .attend(result, statistics);
    });
  });
}

// One task has all the queries that share a head of keys, so it alone adds to that head's
// gradients.
void flash_attention_backward(const Array& gradient, const Array& query, const Array& key,
                              const Array& value, const Array& bias, const Array& result,
                              const Array& statistics, bool causal, double scale,
                              const Array& for_query, const Array& for_key,
                              const Array& for_value) {
  const Problem problem(query, key, value, bias, causal, scale);
  const Array given = problem.with_contiguous_rows(heads_first(gradient));
  const Array out = problem.with_contiguous_rows(heads_first(result));
  const Array kept = dense(statistics, problem.dtype);
  const Array query_rows = heads_first(for_query);
  const int64_t key_heads = key.shape()[2];
  const int64_t keys = key.shape()[1];
  visit_float_compute(problem.dtype, [&]<class T>(T) {
    parallel_tasks(key.shape()[0] * key_heads, [&](int64_t task) {
      const int64_t sample = task / key_heads;
      const int64_t shared = task % key_heads;
      const Scratch<T> key_sums(keys * key.shape()[3]);
      const Scratch<T> value_sums(keys * value.shape()[3]);
      std::fill_n(key_sums.data(), keys * key.shape()[3], T(0));
      std::fill_n(value_sums.data(), keys * value.shape()[3], T(0));
      for (int64_t i = 0; i < problem.group(); ++i) {
        for (int64_t first = 0; first < problem.queries(); first += kQueries) {
          Panel<T>(problem, sample, shared * problem.group() + i, first)
              .differentiate(given, out, kept, query_rows, key_sums.data(), value_sums.data());
        }
      }
      const auto store = [&](const T* sums, const Array& to) {
        const Matrix<T> rows = head_of<T>(heads_first(to), sample, shared);
        const int64_t depth = to.shape()[3];
        for (int64_t i = 0; i < keys; ++i) std::copy_n(sums + i * depth, depth, &rows.at(i, 0));
      };
      store(key_sums.data(), for_key);
      store(value_sums.data(), for_value);
    });
  });
}

}  // namespace gs::cpu::kernels
