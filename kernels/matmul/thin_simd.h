// Products whose left factor has few rows, as in decoding one token. They read the right factor
// once, in place and in the order of its memory, since packing it would cost more than the product.
#pragma once

#include "kernels/devices/cpu/gemm.h"
#include "kernels/devices/cpu/scratch.h"
#include "kernels/loops/cpu/reduce_simd.h"

namespace gs::cpu {
namespace thin {

// The rows of `a` that are taken at a time, and the rows or columns of `b`. Together they fill the
// registers.
inline constexpr int64_t kRows = 3;
inline constexpr int64_t kLines = 4;

template <class S>
[[gnu::always_inline]] inline auto load(const S* from) {
  if constexpr (Narrow<S>) {
    return math::load_widened(from);
  } else {
    return Lanes<S>::load(from);
  }
}

template <class Value>
[[gnu::always_inline]] inline Value multiply_add(Value x, Value y, Value z) {
  if constexpr (requires { x.lanes; }) {
    return math::add(math::multiply(x, y), z);
  } else {
    return math::multiply_add(x, y, z);
  }
}

// Computes `Rows` rows of kLines columns of the product, from column j on, as dot products. Beyond
// the last column it repeats that one.
template <int64_t Rows, class T, class S>
void dot_products(const GemmArgs<T, S>& p, int64_t i, int64_t j) {
  using L = Lanes<T>;
  std::array<const T*, Rows> a;
  std::array<const S*, kLines> b;
  std::array<typename L::Value, Rows * kLines> sums;
#pragma GCC unroll 4
  for (int64_t row = 0; row < Rows; ++row) a[row] = &p.a.at(i + row, 0);
#pragma GCC unroll 4
  for (int64_t line = 0; line < kLines; ++line) b[line] = &p.b.at(0, std::min(j + line, p.n - 1));
#pragma GCC unroll 12
  for (auto& sum : sums) sum = typename L::Value(T(0));
  const int64_t whole = p.k & -L::kCount;
  const int64_t ahead = 2 * kLines * p.b.column_stride;
  for (int64_t l = 0; l < whole; l += L::kCount) {
    std::array<typename L::Value, Rows> factors;
#pragma GCC unroll 4
    for (int64_t row = 0; row < Rows; ++row) factors[row] = L::load(a[row] + l);
#pragma GCC unroll 4
    for (int64_t line = 0; line < kLines; ++line) {
      if (Rows == 1) __builtin_prefetch(b[line] + l + ahead, 0, 2);
      const auto other = load(b[line] + l);
#pragma GCC unroll 4
      for (int64_t row = 0; row < Rows; ++row) {
        sums[row * kLines + line] =
            thin::multiply_add(factors[row], other, sums[row * kLines + line]);
      }
    }
  }
  std::array<T, Rows * kLines> totals;
#pragma GCC unroll 12
  for (size_t at = 0; at < totals.size(); ++at) totals[at] = reduce_lanes<Sum, T>(sums[at]);
  for (int64_t row = 0; row < Rows; ++row) {
    for (int64_t line = 0; line < std::min(kLines, p.n - j); ++line) {
      T total = totals[row * kLines + line];
      for (int64_t l = whole; l < p.k; ++l)
        total += p.a.at(i + row, l) * convert<T>(p.b.at(l, j + line));
      p.c.at(i + row, j + line) = p.start.data ? total + p.start.at(i + row, j + line) : total;
    }
  }
}

// Adds `Lines` rows of `b` from row l on, each times its factors, to `Rows` rows of `c`.
template <int64_t Rows, int64_t Lines, class T, class S>
void add_scaled_rows(const GemmArgs<T, S>& p, int64_t i, int64_t l) {
  using L = Lanes<T>;
  std::array<typename L::Value, Rows * Lines> factors;
  std::array<T*, Rows> c;
  std::array<const S*, Lines> b;
#pragma GCC unroll 12
  for (int64_t at = 0; at < Rows * Lines; ++at) {
    factors[at] = typename L::Value(p.a.at(i + at / Lines, l + at % Lines));
  }
#pragma GCC unroll 4
  for (int64_t row = 0; row < Rows; ++row) c[row] = &p.c.at(i + row, 0);
#pragma GCC unroll 4
  for (int64_t line = 0; line < Lines; ++line) b[line] = &p.b.at(l + line, 0);
  const int64_t whole = p.n & -L::kCount;
  const int64_t ahead = kLines * p.b.row_stride;
  for (int64_t j = 0; j < whole; j += L::kCount) {
    std::array<typename L::Value, Rows> sums;
#pragma GCC unroll 4
    for (int64_t row = 0; row < Rows; ++row) sums[row] = L::load(c[row] + j);
#pragma GCC unroll 4
    for (int64_t line = 0; line < Lines; ++line) {
      if (Rows == 1) __builtin_prefetch(b[line] + j + ahead, 0, 2);
      const auto other = load(b[line] + j);
#pragma GCC unroll 4
      for (int64_t row = 0; row < Rows; ++row) {
        sums[row] = thin::multiply_add(factors[row * Lines + line], other, sums[row]);
      }
    }
#pragma GCC unroll 4
    for (int64_t row = 0; row < Rows; ++row) L::store(c[row] + j, sums[row]);
  }
  for (int64_t j = whole; j < p.n; ++j) {
    for (int64_t at = 0; at < Rows * Lines; ++at) {
      const int64_t row = i + at / Lines;
      p.c.at(row, j) += p.a.at(row, l + at % Lines) * convert<T>(p.b.at(l + at % Lines, j));
    }
  }
}

// Calls `visit(rows, i)` for groups of rows that cover `count`, where `rows` is a constant.
void for_row_groups(int64_t count, const auto& visit) {
  int64_t i = 0;
  for (; i + kRows <= count && i + 4 != count; i += kRows)
    visit(std::integral_constant<int64_t, kRows>(), i);
  for (; i + 2 <= count; i += 2) visit(std::integral_constant<int64_t, 2>(), i);
  if (i < count) visit(std::integral_constant<int64_t, 1>(), i);
}

}  // namespace thin

// One of the strides of `p.b` must be 1.
template <class T, class S>
void multiply_thin(GemmArgs<T, S> p) {
  using thin::kLines;
  if (p.b.row_stride == 1 && (p.b.column_stride != 1 || p.n == 1)) {
    const Scratch<T> rows(p.a.column_stride != 1 ? p.m * p.k : 0);
    if (p.a.column_stride != 1) {
      for (int64_t at = 0; at < p.m * p.k; ++at) rows.data()[at] = p.a.at(at / p.k, at % p.k);
      p.a = {rows.data(), p.k, 1};
    }
    for (int64_t j = 0; j < p.n; j += kLines) {
      thin::for_row_groups(p.m, [&](auto count, int64_t i) { thin::dot_products<count>(p, i, j); });
    }
    return;
  }
  for (int64_t i = 0; i < p.m && p.start.data != p.c.data; ++i) {
    p.start.data ? std::copy_n(&p.start.at(i, 0), p.n, &p.c.at(i, 0))
                 : std::fill_n(&p.c.at(i, 0), p.n, T(0));
  }
  int64_t l = 0;
  for (; l + kLines <= p.k; l += kLines) {
    thin::for_row_groups(
        p.m, [&](auto count, int64_t i) { thin::add_scaled_rows<count, kLines>(p, i, l); });
  }
  for (; l < p.k; ++l) {
    for (int64_t i = 0; i < p.m; ++i) thin::add_scaled_rows<1, 1>(p, i, l);
  }
}

}  // namespace gs::cpu
