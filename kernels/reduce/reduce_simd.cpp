// Sums, means, products, maxima and minima on the CPU. The order of the operations depends only on
// the shape and the strides, so the thread count does not change a result.
#include "kernels/loops/cpu/reduce_simd.h"

#include <algorithm>
#include <optional>
#include <span>

#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/axis_split.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/memory_order.h"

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

// Sums whose elements are transformed first. `Combined` joins their partial results.
struct SumOfSquares : Sum {
  using Combined = Sum;
  static auto lift(auto value) { return value * value; }
};

struct SumWithoutNan : Sum {
  using Combined = Sum;
  static auto lift(auto value) {
    return math::where(math::equal(value, value), value, decltype(value)(0));
  }
};

template <class Op>
auto combination_of() {
  if constexpr (requires { typename Op::Combined; }) {
    return typename Op::Combined();
  } else {
    return Op();
  }
}

// Combines the rows of a matrix into the row at `to`, `Rows` of them at a time.
template <class Op, int64_t Rows, class S, class T>
void combine_rows(const S* from, int64_t rows, int64_t row_stride, int64_t width, T* to) {
  using L = Lanes<T>;
  const auto vector = [](const S* at) { return load_terms<Op>(at); };
  const auto value = [](const S* at) { return load_term<Op>(at); };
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

template <class Op, class S, class T>
void reduce_columns(const S* from, int64_t rows, int64_t row_stride, int64_t width, T* to) {
  const int64_t most = rows & -4;
  combine_rows<Op, 4>(from, most, row_stride, width, to);
  combine_rows<Op, 1>(from + most * row_stride, rows - most, row_stride, width, to);
}

// Reads contiguous elements of any dtype as the type `S`. It converts only a few rows at a time, so
// there is never a wide copy of the whole input.
template <class S>
struct WideningReader {
  const std::byte* data;
  int64_t size = sizeof(S);
  Converter widen = nullptr;

  // Calls `visit(values, done, count, row_stride)` for consecutive parts of the `rows` by `width`
  // matrix that starts at element `first`. A part has `count` rows, and comes after `done` others.
  void read(int64_t first, int64_t rows, int64_t row_stride, int64_t width,
            const auto& visit) const {
    const std::byte* const from = data + first * size;
    if (widen == nullptr) return visit(reinterpret_cast<const S*>(from), 0, rows, row_stride);
    const int64_t part =
        std::min(rows, std::max<int64_t>(2048 / std::max<int64_t>(width, 1) & -4, 4));
    const Scratch<S> wide(part * width);
    for (int64_t done = 0; done < rows; done += part) {
      const int64_t count = std::min(part, rows - done);
      const int64_t step = row_stride == width ? count : 1;
      for (int64_t i = 0; i < count; i += step) {
        auto* const to = reinterpret_cast<std::byte*>(wide.data() + i * width);
        widen(from + (done + i) * row_stride * size, 1, to, 1, step * width);
      }
      visit(wide.data(), done, count, width);
    }
  }
};

// Reduces the middle axis of [outer, length, inner] data.
template <class Op, class S, class T>
void reduce_dense(WideningReader<S> from, int64_t outer, int64_t length, int64_t inner, T* to) {
  if (inner == 1 && length <= kChunkOfRow) {
    const int64_t grain = kTaskElements / std::max<int64_t>(length, 1);
    return parallel_for(outer, grain, [&](int64_t begin, int64_t end) {
      from.read(begin * length, end - begin, length, length,
                [&](const S* rows, int64_t done, int64_t count, int64_t /*stride*/) {
                  reduce_each_row<Op>(rows, count, length, to + begin + done);
                });
    });
  }
  const int64_t chunk = inner == 1 ? kChunkOfRow : kChunkOfColumns;
  const int64_t chunks = std::max<int64_t>((length + chunk - 1) / chunk, 1);
  const int64_t tiles = (inner + kColumnsPerTask - 1) / kColumnsPerTask;
  const Scratch<T> partial(chunks > 1 ? outer * chunks * inner : 0);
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
      T* const result = results + piece * inner + column;
      if (inner == 1) {
        from.read(start, 1, rows, rows, [&](const S* row, int64_t, int64_t, int64_t) {
          *result = reduce_row<Op>(row, rows);
        });
        continue;
      }
      std::fill_n(result, width, Op::template kIdentity<T>);
      from.read(start, rows, inner, width,
                [&](const S* part, int64_t, int64_t count, int64_t stride) {
                  reduce_columns<Op>(part, count, stride, width, result);
                });
    }
  });
  if (chunks == 1) return;
  reduce_dense<decltype(combination_of<Op>()), T>({reinterpret_cast<const std::byte*>(results)},
                                                  outer, chunks, inner, to);
}

// Calls `visit(S{}, dtype)` with the narrowest type in which `Op` can reduce this many elements.
template <class Op>
void visit_lanes(DType dtype, int64_t length, const auto& visit) {
  if (dtype == DType::BFloat16) return visit(BFloat16{}, dtype);
  if (is_float(dtype)) {
    return visit_float_compute(dtype, [&](auto zero) { visit(zero, compute_dtype(dtype)); });
  }
  if constexpr (std::same_as<Op, Max> || std::same_as<Op, Min>) {
    if (dtype == DType::Bool || dtype == DType::UInt8) return visit(uint8_t{}, DType::UInt8);
    if (dtype == DType::Int8) return visit(int8_t{}, dtype);
    if (dtype == DType::Int16) return visit(int16_t{}, dtype);
    if (dtype == DType::Int32) return visit(int32_t{}, dtype);
  } else if constexpr (std::same_as<Op, Sum>) {
    if (item_size(dtype) < 4 && length <= INT32_MAX >> 8 * item_size(dtype)) {
      return visit(int32_t{}, DType::Int32);
    }
  }
  if constexpr (!requires { typename Op::Combined; }) visit(int64_t{}, DType::Int64);
}

// Reduces adjacent axes of `x`, or any axes at the cost of a copy. It returns the results in
// row-major order, in the dtype that they were reduced in.
template <class Op>
Array reduce_in_order(const Array& x, AxisSet axes, const Dims& kept, const Array& out) {
  const AxisSplit split(x.shape(), axes, false);
  const Array input = split.input(x, x.dtype());
  Array result;
  visit_lanes<Op>(x.dtype(), split.length(), [&]<class S>(S, DType dtype) {
    const bool is_flags = x.dtype() == DType::Bool && dtype == DType::UInt8;
    const Converter widen = dtype != x.dtype() && !is_flags ? converter(x.dtype(), dtype) : nullptr;
    const DType reduced = dtype == DType::BFloat16 ? DType::Float32 : dtype;
    const bool fits = out.defined() && out.dtype() == reduced && out.is_contiguous();
    result = fits ? out : Array(kept, reduced);
    reduce_dense<Op, S>({input.bytes(), item_size(x.dtype()), widen}, split.outer(), split.length(),
                        split.inner(), result.data<Accumulator<S>>());
  });
  return result;
}

// The axes of a reduction, arranged as those of its input lie in memory.
struct Arranged {
  Arranged(const Array& x, AxisSet reduced, const Array& out) : input(x), axes(reduced) {
    Dims shape = x.shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = axes[axis] ? 1 : shape[axis];
    Geometry geometry = Geometry::contiguous(shape);
    geometry.offset = out.geometry().offset;
    output = out.with_geometry(geometry);
    const Dims order = x.is_contiguous() ? Dims() : memory_order(x.geometry());
    if (order.empty()) return;
    input = permuted(x, order);
    output = permuted(output, order);
    for (size_t i = 0; i < order.size(); ++i) axes[i] = reduced[order[i]];
  }

  Array input;
  Array output;  // It keeps the reduced axes, with size 1.
  AxisSet axes;
};

// Returns the results, which are in `arranged.output` itself if that has their dtype and order.
// Axes such as [0, 2, 3] of images take two rounds, of which the first reduces the innermost ones.
template <class Op>
Array reduce_arranged(const Arranged& arranged) {
  const auto& [x, out, axes] = arranged;
  AxisSet innermost;
  Dims left = x.shape();
  for (size_t axis = x.ndim(); axis-- > 0 && (axes[axis] || x.shape()[axis] == 1);) {
    innermost[axis] = true;
    left[axis] = 1;
  }
  if (left == out.shape() || numel_of(left) * 8 >= x.numel()) {
    return reduce_in_order<Op>(x, axes, out.shape(), out);
  }
  const Array partial = reduce_in_order<Op>(x, innermost, left, {});
  return reduce_in_order<decltype(combination_of<Op>())>(partial, axes, out.shape(), out);
}

template <class Op>
void reduce(const Array& x, AxisSet axes, const Array& out, bool average = false) {
  if (out.numel() == 0) return;
  const auto finish = [&](const Array& result, const Array& output) {
    if (average) {
      visit_float_compute(result.dtype(), [&]<class T>(T) {
        const int64_t terms = x.numel() / out.numel();
        const auto count = static_cast<T>(terms);
        for (T& value : std::span(result.data<T>(), result.numel())) value /= count;
      });
    }
    if (!result.shares_storage(out)) copy_array(result, output);
  };
  // Arranging the axes of a small tensor would cost more than it saves.
  constexpr int64_t kLeastArranged = 256;
  if (x.numel() < kLeastArranged)
    return finish(reduce_in_order<Op>(x, axes, out.shape(), out), out);
  const Arranged arranged(x, axes, out);
  finish(reduce_arranged<Op>(arranged), arranged.output);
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

void nansum(const Array& x, const Axes& axis, bool /*keepdim*/, const Array& out) {
  reduce<SumWithoutNan>(x, normalize_axes(axis, x.ndim()), out);
}

// Float32 holds the squares of most data. If a sum overflows, or is so small that squares which
// underflowed may matter, all are summed again in float64.
void sum_squares(const Array& x, const Axes& axis, bool /*keepdim*/, DType /*dtype*/,
                 const Array& out) {
  if (out.numel() == 0) return;
  Arranged arranged(x, normalize_axes(axis, x.ndim()), out);
  Array sums = reduce_arranged<SumOfSquares>(arranged);
  const int64_t terms = x.numel() / out.numel();
  const float least = static_cast<float>(terms) * 0x1p-120F;
  const auto is_safe = [&](float sum) { return sum >= least && sum < INFINITY; };
  if (sums.dtype() == DType::Float32 &&
      !std::all_of(sums.data<float>(), sums.data<float>() + sums.numel(), is_safe)) {
    arranged.input = clone(arranged.input, DType::Float64);
    sums = reduce_arranged<SumOfSquares>(arranged);
  }
  copy_array(sums, arranged.output);
}

void sum_to(const Array& x, const Ints& shape, const Array& out) {
  reduce<Sum>(x, broadcast_axes(shape, x.ndim()), out);
}

}  // namespace gs::cpu::kernels
