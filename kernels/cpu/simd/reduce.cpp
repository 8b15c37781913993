// Reductions. The order of their operations depends on the shape alone, not on the thread count.
#include "kernels/cpu/simd/reduce.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "kernels/portable/fold.h"
#include "runtime/core/thread_pool.h"

namespace gs::cpu::kernels {
namespace {

using Axes = std::optional<Ints>;

// A task reduces at most this much of the axis; a second round combines the partial results.
constexpr int64_t kChunkOfRow = kTaskElements;
constexpr int64_t kChunkOfColumns = 128;
constexpr int64_t kColumnsPerTask = 2048;

// Of `Rows` values or vectors that lie `stride` apart, in pairs.
template <class Op, int64_t Rows, class T>
[[gnu::always_inline]] inline auto reduce_few(const auto& load, const T* from, int64_t stride) {
  if constexpr (Rows == 1) {
    return load(from);
  } else {
    return Op::combine(reduce_few<Op, Rows / 2>(load, from, stride),
                       reduce_few<Op, Rows / 2>(load, from + Rows / 2 * stride, stride));
  }
}

template <class Op, int64_t Rows, class T>
void combine_rows(const T* from, int64_t rows, int64_t row_stride, int64_t width, T* to) {
  using L = Lanes<T>;
  const auto vector = [](const T* at) { return L::load(at); };
  const auto value = [](const T* at) { return *at; };
  for (int64_t r = 0; r < rows; r += Rows, from += Rows * row_stride) {
    int64_t j = 0;
    for (; j + L::kCount <= width; j += L::kCount) {
      const auto more = reduce_few<Op, Rows>(vector, from + j, row_stride);
      L::store(to + j, Op::combine(L::load(to + j), more));
    }
    for (; j < width; ++j) {
      to[j] = Op::combine(to[j], reduce_few<Op, Rows>(value, from + j, row_stride));
    }
  }
}

template <class Op, class T>
void reduce_columns(const T* from, int64_t rows, int64_t row_stride, int64_t width, T* to) {
  std::fill_n(to, width, Op::template kIdentity<T>);
  const int64_t most = rows & -4;
  combine_rows<Op, 4>(from, most, row_stride, width, to);
  combine_rows<Op, 1>(from + most * row_stride, rows - most, row_stride, width, to);
}

template <class Op, class T>
void reduce_dense(const T* from, int64_t outer, int64_t length, int64_t inner, T* to) {
  if (inner == 1 && length <= kChunkOfRow) {
    const int64_t grain = kTaskElements / std::max<int64_t>(length, 1);
    return parallel_for(outer, grain, [&](int64_t begin, int64_t end) {
      reduce_each_row<Op>(from + begin * length, end - begin, length, to + begin);
    });
  }
  const int64_t chunk = inner == 1 ? kChunkOfRow : kChunkOfColumns;
  const int64_t chunks = std::max<int64_t>((length + chunk - 1) / chunk, 1);
  const int64_t tiles = (inner + kColumnsPerTask - 1) / kColumnsPerTask;
  std::vector<T> partial(chunks > 1 ? outer * chunks * inner : 0);
  T* const results = chunks > 1 ? partial.data() : to;

  const int64_t work = std::clamp<int64_t>(length, 1, chunk) * std::min(inner, kColumnsPerTask);
  parallel_for(outer * chunks * tiles, kTaskElements / work, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t piece = task / tiles;
      const int64_t first = piece % chunks * chunk;
      const int64_t column = task % tiles * kColumnsPerTask;
      const int64_t rows = std::min(chunk, length - first);
      const T* const source = from + (piece / chunks * length + first) * inner + column;
      if (inner == 1) {
        results[piece] = reduce_row<Op>(source, rows);
      } else {
        reduce_columns<Op>(source, rows, inner, std::min(kColumnsPerTask, inner - column),
                           results + piece * inner + column);
      }
    }
  });
  if (chunks > 1) reduce_dense<Op>(partial.data(), outer, chunks, inner, to);
}

template <class Op>
void reduce(const Array& x, AxisSet axes, const Array& out, bool average = false) {
  if (out.numel() == 0) return;
  const Fold fold(x.shape(), axes, false);
  const Array input = fold.input(x, compute_dtype(x.dtype()));
  const Staged result(out, input.dtype());
  visit_compute(x.dtype(), [&]<class T>(T) {
    T* const values = result.data<T>();
    reduce_dense<Op>(input.data<T>(), fold.outer(), fold.length(), fold.inner(), values);
    if constexpr (std::floating_point<T>) {
      const auto count = static_cast<T>(fold.length());
      for (int64_t i = 0; average && i < out.numel(); ++i) values[i] /= count;
    }
  });
  result.finish();
}

}  // namespace

void sum(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Sum>(x, normalize_axes(axis, x.ndim()), out);
}

void mean(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Sum>(x, normalize_axes(axis, x.ndim()), out, true);
}

void prod(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Prod>(x, normalize_axes(axis, x.ndim()), out);
}

void max(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Max>(x, normalize_axes(axis, x.ndim()), out);
}

void min(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<Min>(x, normalize_axes(axis, x.ndim()), out);
}

void sum_to(const Array& x, const Ints& shape, const Array& out) {
  reduce<Sum>(x, broadcast_axes(shape, x.ndim()), out);
}

}  // namespace gs::cpu::kernels
