// Sums, means, products, maxima and minima on the CPU. The order of the operations depends only on
// the shape, so the thread count does not change a result.
#include "kernels/loops/cpu/reduce_simd.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/axis_split.h"
#include "runtime/base/thread_pool.h"

namespace gs::cpu::kernels {
namespace {

using Axes = std::optional<Ints>;

// A task reduces at most this much of the axis, and a further round combines the partial results.
constexpr int64_t kChunkOfRow = kTaskElements;
constexpr int64_t kChunkOfColumns = 128;
constexpr int64_t kColumnsPerTask = 2048;

// Reduces `Rows` values or vectors that lie `stride` apart, pairwise.
template <class Op, int64_t Rows, class T>
[[gnu::always_inline]] inline auto reduce_few(const auto& load, const T* from, int64_t stride) {
  if constexpr (Rows == 1) {
    return load(from);
  } else {
    return Op::combine(reduce_few<Op, Rows / 2>(load, from, stride),
                       reduce_few<Op, Rows / 2>(load, from + Rows / 2 * stride, stride));
  }
}

// Combines the rows of a matrix into the row at `to`, `Rows` of them at a time.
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

// Reads contiguous elements of any dtype as the compute type `T`. It converts only one task's part
// at a time, so there is never a wide copy of the whole input.
template <class T>
struct WideningReader {
  const std::byte* data;
  int64_t size = sizeof(T);
  Converter widen = nullptr;

  // Calls `visit(values, row_stride)` with the `rows` by `width` matrix that starts at element
  // `first`.
  void read(int64_t first, int64_t rows, int64_t row_stride, int64_t width,
            const auto& visit) const {
    const std::byte* const from = data + first * size;
    if (widen == nullptr) return visit(reinterpret_cast<const T*>(from), row_stride);
    const Scratch<T> wide(rows * width);
    const int64_t step = row_stride == width ? rows : 1;
    for (int64_t i = 0; i < rows; i += step) {
      auto* const to = reinterpret_cast<std::byte*>(wide.data() + i * width);
      widen(from + i * row_stride * size, 1, to, 1, step * width);
    }
    visit(wide.data(), width);
  }
};

// Reduces the middle axis of [outer, length, inner] data.
template <class Op, class T>
void reduce_dense(WideningReader<T> from, int64_t outer, int64_t length, int64_t inner, T* to) {
  if (inner == 1 && length <= kChunkOfRow) {
    const int64_t grain = kTaskElements / std::max<int64_t>(length, 1);
    return parallel_for(outer, grain, [&](int64_t begin, int64_t end) {
      from.read(begin * length, end - begin, length, length, [&](const T* rows, int64_t) {
        reduce_each_row<Op>(rows, end - begin, length, to + begin);
      });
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
      const int64_t width = std::min(kColumnsPerTask, inner - column);
      const int64_t start = (piece / chunks * length + first) * inner + column;
      from.read(start, rows, inner, width, [&](const T* source, int64_t stride) {
        if (inner == 1) {
          results[piece] = reduce_row<Op>(source, rows);
        } else {
          reduce_columns<Op>(source, rows, stride, width, results + piece * inner + column);
        }
      });
    }
  });
  if (chunks == 1) return;
  reduce_dense<Op, T>({reinterpret_cast<const std::byte*>(results)}, outer, chunks, inner, to);
}

template <class Op>
void reduce(const Array& x, AxisSet axes, const Array& out, bool average = false) {
  if (out.numel() == 0) return;
  const AxisSplit split(x.shape(), axes, false);
  const Array input = split.input(x, x.dtype());
  const DType compute = compute_dtype(x.dtype());
  const Converter widen = compute != x.dtype() ? converter(x.dtype(), compute) : nullptr;
  const Staged result(out, compute);
  visit_compute(x.dtype(), [&]<class T>(T) {
    T* const values = result.data<T>();
    reduce_dense<Op, T>({input.bytes(), item_size(x.dtype()), widen}, split.outer(), split.length(),
                        split.inner(), values);
    if constexpr (std::floating_point<T>) {
      const auto count = static_cast<T>(split.length());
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
