// The library's own single-threaded GEMM. A block of `b` is packed into panels as wide as a tile,
// and stays in the L2 cache while the micro-kernel multiplies it by a few rows of `a` at a time.
#include "kernels/devices/cpu/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/devices/cpu/blas.h"
#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/transpose_simd.h"
#include "kernels/matmul/micro_kernel_simd.h"
#include "kernels/matmul/thin_simd.h"
#include "runtime/tensor/device.h"

namespace gs::cpu {
namespace {

// A block of `b` takes about half of the L2 cache of a processor with this instruction set.
constexpr int64_t kBlockRowBytes = Lanes<float>::kCount == 16 ? 1536 : 1024;
constexpr int64_t kDepth = Lanes<float>::kCount == 16 ? kTileDepth : 256;
constexpr int64_t kFirstLevelBytes = 32 << 10;
// A column-major `a` is transposed in strips of this many rows, a multiple of both the tile's rows
// and the vector's lanes.
constexpr int64_t kStripRows = 48;
// The stride is padded, so that the rows of a strip do not map to the same cache sets.
constexpr int64_t kStripStride = kTileDepth + 16;

template <class T>
using MicroKernel = void (*)(const Tile<T>& tile, int64_t rows, int64_t columns);

template <class T, class S>
void widen_run(const S* from, int64_t count, T* to) {
  int64_t i = 0;
  for (; i + Lanes<T>::kCount <= count; i += Lanes<T>::kCount) {
    Lanes<T>::store(to + i, thin::load(from + i));
  }
  for (; i < count; ++i) to[i] = convert<T>(from[i]);
}

// Packs a `depth` by `width` block of `b` into panels, each a contiguous `depth` by kTileColumns
// matrix. The last panel is padded with zeros to a whole number of vectors.
template <class T, class S>
void pack(Matrix<const S> b, int64_t depth, int64_t width, T* panels) {
  using L = Lanes<T>;
  constexpr int64_t kWidth = kTileColumns<T>;
  const int64_t whole = width / kWidth * kWidth;
  if (width % L::kCount != 0) {
    T* const last = panels + whole * depth + (width - whole) / L::kCount * L::kCount;
    for (int64_t l = 0; l < depth; ++l) L::store(last + l * kWidth, typename L::Value(T(0)));
  }
  if (b.column_stride != 1) {
    for (int64_t j = 0; j < width; j += kWidth) {
      const int64_t columns = std::min(kWidth, width - j);
      if constexpr (std::same_as<T, S>) {
        transpose(&b.at(0, j), b.column_stride, columns, depth, panels + j * depth, kWidth);
      } else {
        alignas(64) std::array<T, L::kCount * kTileDepth> wide;
        for (int64_t first = 0; first < columns; first += L::kCount) {
          const int64_t count = std::min(L::kCount, columns - first);
          for (int64_t i = 0; i < count; ++i) {
            widen_run(&b.at(0, j + first + i), depth, &wide[i * kTileDepth]);
          }
          transpose(wide.data(), kTileDepth, count, depth, panels + j * depth + first, kWidth);
        }
      }
    }
    return;
  }
  // Copying eight rows at a time keeps the reads to a few sequential ones, and the writes
  // contiguous.
  for (int64_t first = 0; first < depth; first += 8) {
    const int64_t end = std::min(depth, first + 8);
    for (int64_t j = 0; j < whole; j += kWidth) {
      for (int64_t l = first; l < end; ++l) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < kWidth; i += L::kCount) {
          L::store(panels + j * depth + l * kWidth + i, thin::load(&b.at(l, j + i)));
        }
      }
    }
    for (int64_t l = first; l < end && whole < width; ++l) {
      widen_run(&b.at(l, whole), width - whole, panels + whole * depth + l * kWidth);
    }
  }
}

// A block of `b`, packed or not. The panel that begins with column j starts at
// `data + j * spacing`, and `rows` has the offsets of its rows.
template <class T>
struct Panels {
  const T* data;
  int64_t spacing;
  const int64_t* rows;
  MicroKernel<T> kernel;
};

// Prefetches every `step`th row of `a`. Each tile of the current rows prefetches a share of the
// next.
template <class T>
void prefetch_rows(Matrix<const T> a, int64_t first, int64_t end, int64_t step, int64_t depth) {
  for (int64_t i = first; i < end; i += step) {
    for (int64_t l = 0; l < depth; l += 64 / sizeof(T)) __builtin_prefetch(&a.at(i, l), 0, 2);
  }
}

// Runs the micro-kernel on every tile of `p.c`.
template <class T>
void multiply_strip(const GemmArgs<T>& p, const Panels<T>& panels, const int64_t* a_columns,
                    bool prefetches) {
  std::array<int64_t, kTileRows> a_rows;
  for (int64_t i = 0; i < kTileRows; ++i) a_rows[i] = i * p.a.row_stride;
  const int64_t count = (p.n + kTileColumns<T> - 1) / kTileColumns<T>;
  Tile<T> tile{nullptr, a_rows.data(), a_columns,          nullptr, panels.rows,
               p.k,     nullptr,       p.start.row_stride, nullptr, p.c.row_stride};
  for (int64_t i = 0; i < p.m; i += kTileRows) {
    tile.a = &p.a.at(i, 0);
    for (int64_t panel = 0; panel < count; ++panel) {
      const int64_t j = panel * kTileColumns<T>;
      if (prefetches) {
        prefetch_rows(p.a, i + kTileRows + panel, std::min(p.m, i + 2 * kTileRows), count, p.k);
      }
      tile.b = panels.data + j * panels.spacing;
      tile.c = &p.c.at(i, j);
      if (p.start.data != nullptr) tile.start = &p.start.at(i, j);
      panels.kernel(tile, std::min(kTileRows, p.m - i), std::min(kTileColumns<T>, p.n - j));
    }
  }
}

// Multiplies all rows of `a` by one block of `b`. A large column-major `a` is transposed first.
template <class T>
void multiply_block(const GemmArgs<T>& p, const Panels<T>& panels) {
  const int64_t a_bytes = p.m * p.k * static_cast<int64_t>(sizeof(T));
  if (p.a.column_stride == 1) {
    const bool prefetches = a_bytes > 16 * kFirstLevelBytes && p.n > 2 * kTileColumns<T>;
    return multiply_strip(p, panels, kMultiples<1>.data(), prefetches);
  }
  if (a_bytes <= kFirstLevelBytes || p.a.row_stride != 1) {
    TileOffsets columns;
    return multiply_strip(p, panels, multiples(p.a.column_stride, p.k, columns), false);
  }
  const Scratch<T> strip(kStripRows * kStripStride);
  for (int64_t i = 0; i < p.m; i += kStripRows) {
    GemmArgs<T> part = p;
    part.m = std::min(kStripRows, p.m - i);
    transpose(&p.a.at(i, 0), p.a.column_stride, p.k, part.m, strip.data(), kStripStride);
    part.a = {strip.data(), kStripStride, 1};
    part.c = p.c.from(i, 0);
    if (p.start.data != nullptr) part.start = p.start.from(i, 0);
    multiply_strip(part, panels, kMultiples<1>.data(), false);
  }
}

// Multiplies one block of `b` at a time.
template <class T, class S>
void multiply_in_blocks(const GemmArgs<T, S>& p, MicroKernel<T> kernel = micro_kernel) {
  const int64_t depth = even_part(p.k, kDepth);
  const int64_t width = even_part(p.n, kBlockRowBytes / sizeof(T), kTileColumns<T>);
  const int64_t b_bytes = p.k * p.b.row_stride * static_cast<int64_t>(sizeof(T));
  const bool reads_in_place = std::same_as<T, S> && p.b.column_stride == 1 &&
                              p.n % Lanes<T>::kCount == 0 &&
                              b_bytes <= (p.m <= 32 ? 8 : 1) * kFirstLevelBytes;
  const Scratch<T> packed(reads_in_place ? 0 : depth * width);
  TileOffsets rows;
  if (reads_in_place) multiples(p.b.row_stride, depth, rows);
  for (int64_t l = 0; l < p.k; l += depth) {
    for (int64_t j = 0; j < p.n; j += width) {
      GemmArgs<T> block{
          p.a.from(0, l),           {},     p.c.from(0, j), p.m, std::min(width, p.n - j),
          std::min(depth, p.k - l), p.start};
      if (l > 0) {
        block.start = {block.c.data, block.c.row_stride, 1};
      } else if (p.start.data != nullptr) {
        block.start = p.start.from(0, j);
      }
      if (reads_in_place) {
        multiply_block(block, {reinterpret_cast<const T*>(&p.b.at(l, j)), 1, rows.data(), kernel});
      } else {
        pack(p.b.from(l, j), block.k, block.n, packed.data());
        multiply_block(block, {packed.data(), block.k, kMultiples<kTileColumns<T>>.data(), kernel});
      }
    }
  }
}

// Computes the transpose of the product. A large column-major `b` then becomes the factor that the
// micro-kernel reads in place, and only the small `a` is packed.
template <class T>
void multiply_transposed(const GemmArgs<T>& p) {
  constexpr int64_t kColumns = 32 * kTileRows;
  const int64_t width = (p.m + Lanes<T>::kCount - 1) & -Lanes<T>::kCount;
  const Scratch<T> turned(p.k * width);
  if (width > p.m) std::fill_n(turned.data(), p.k * width, T(0));
  transpose(p.a.data, p.a.row_stride, p.m, p.k, turned.data(), width);
  const int64_t depth = even_part(p.k, kTileDepth);
  TileOffsets rows;
  multiples(width, depth, rows);
  const Scratch<T> sums(kColumns * width);
  const Scratch<T> part(p.start.data != nullptr ? p.m * kColumns : 0);
  for (int64_t j = 0; j < p.n; j += kColumns) {
    const int64_t count = std::min(kColumns, p.n - j);
    for (int64_t l = 0; l < p.k; l += depth) {
      multiply_strip<T>({p.b.from(l, j).transposed(),
                         {},
                         {sums.data(), width, 1},
                         count,
                         width,
                         std::min(depth, p.k - l),
                         {l > 0 ? sums.data() : nullptr, width, 1}},
                        {turned.data() + l * width, 1, rows.data(), micro_kernel},
                        kMultiples<1>.data(), false);
    }
    if (p.start.data == nullptr) {
      transpose(sums.data(), width, count, p.m, &p.c.at(0, j), p.c.row_stride);
      continue;
    }
    transpose(sums.data(), width, count, p.m, part.data(), kColumns);
    for (int64_t i = 0; i < p.m; ++i) {
      const T* const sum = part.data() + i * kColumns;
      const T* const start = &p.start.at(i, j);
      T* const to = &p.c.at(i, j);
      int64_t at = 0;
      for (; at + Lanes<T>::kCount <= count; at += Lanes<T>::kCount) {
        Lanes<T>::store(to + at, Lanes<T>::load(sum + at) + Lanes<T>::load(start + at));
      }
      for (; at < count; ++at) to[at] = sum[at] + start[at];
    }
  }
}

template <class T, class S>
bool is_thin(const GemmArgs<T, S>& p) {
  if (p.b.column_stride == 1 && p.n > 1) return p.m <= 4;
  return p.m <= 2 || (p.m <= (Narrow<S> ? 16 : 8) && p.k >= 8 * Lanes<T>::kCount);
}

template <std::floating_point T>
bool multiply(const GemmArgs<T>& p) {
  if (!kHasFastMicroKernel || (p.n == 1 && p.m > 1) ||
      (p.b.column_stride != 1 && p.b.row_stride != 1)) {
    return false;
  }
  if (is_thin(p)) return multiply_thin(p), true;
  const bool has_few_rows = p.m <= 64;
  if (has_few_rows && p.b.column_stride != 1 && p.a.column_stride == 1 && p.n >= 2 * p.m &&
      p.m >= kTileColumns<T> / 2) {
    return multiply_transposed(p), true;
  }
  // OpenBLAS has good AVX2 kernels, but it packs both factors, which costs more than it gains for a
  // small k or few rows.
  if (Lanes<float>::kCount < 16 && p.k > 128 && !has_few_rows) return false;
  return multiply_in_blocks(p), true;
}

// Integers have no micro-kernel.
template <std::integral T>
bool multiply(const GemmArgs<T>& p) {
  constexpr int64_t kRowsInCache = 16 * thin::kRows;
  for (int64_t i = 0; i < p.m; i += kRowsInCache) {
    multiply_thin<T, T>({p.a.from(i, 0), p.b, p.c.from(i, 0), std::min(kRowsInCache, p.m - i), p.n,
                         p.k, p.start.data != nullptr ? p.start.from(i, 0) : p.start});
  }
  return true;
}

// A half-precision `b` is widened as it is read or packed.
template <Narrow S>
bool multiply_half(const GemmArgs<float, S>& p) {
  if (is_thin(p)) return multiply_thin(p), true;
  if (kHasFastMicroKernel) return multiply_in_blocks(p), true;
  const Scratch<float> wide(p.k * p.n);
  const bool by_rows = p.b.column_stride == 1;
  const int64_t length = by_rows ? p.n : p.k;
  for (int64_t i = 0; i < (by_rows ? p.k : p.n); ++i) {
    widen_run(by_rows ? &p.b.at(i, 0) : &p.b.at(0, i), length, wide.data() + i * length);
  }
  const Matrix<const float> lines{wide.data(), length, 1};
  return blas_multiply({p.a, by_rows ? lines : lines.transposed(), p.c, p.m, p.n, p.k, p.start});
}

// A matrix of bfloat16 with one row for each row of `a` or column of `b`, in which every two
// neighbours in a row are read as one 32-bit element. It is a copy unless they lie side by side.
class PairedRows {
 public:
  PairedRows(Matrix<const BFloat16> x, int64_t rows, int64_t length)
      : is_view_(x.column_stride == 1 && length % 2 == 0 && x.row_stride % 2 == 0 &&
                 reinterpret_cast<uintptr_t>(x.data) % sizeof(float) == 0),
        copy_(is_view_ ? 0 : rows * ((length + 1) / 2)),
        pairs_{reinterpret_cast<const float*>(x.data), x.row_stride / 2, 1} {
    if (is_view_) return;
    using L = Lanes<float>;
    pairs_ = {copy_.data(), 1, rows};
    for (int64_t l = 0; l < length; l += 2) {
      float* const to = copy_.data() + l / 2 * rows;
      int64_t i = 0;
      for (; x.row_stride == 1 && l + 1 < length && i + L::kCount <= rows; i += L::kCount) {
        const auto even = std::bit_cast<math::Pairs>(math::load_widened(&x.at(i, l)));
        const auto odd = std::bit_cast<math::Pairs>(math::load_widened(&x.at(i, l + 1)));
        L::store(to + i, std::bit_cast<L::Value>(even >> 16 | odd));
      }
      for (; i < rows; ++i) {
        const uint32_t odd = l + 1 < length ? x.at(i, l + 1).bits : 0;
        to[i] = std::bit_cast<float>(x.at(i, l).bits | odd << 16);
      }
    }
  }

  Matrix<const float> pairs() const { return pairs_; }

 private:
  bool is_view_;
  Scratch<float> copy_;
  Matrix<const float> pairs_;
};

// With both factors in pairs, this is a product of 32-bit elements with half the depth.
bool multiply_pairs(const GemmArgs<float, BFloat16, BFloat16>& p) {
  const PairedRows a(p.a, p.m, p.k);
  const PairedRows b(p.b.transposed(), p.n, p.k);
  multiply_in_blocks<float, float>(
      {a.pairs(), b.pairs().transposed(), p.c, p.m, p.n, (p.k + 1) / 2, p.start},
      pair_micro_kernel);
  return true;
}

const KernelRegistration registration(DeviceKind::Cpu,
                                      {{gemm_key<float>(), multiply<float>},
                                       {gemm_key<double>(), multiply<double>},
                                       {gemm_key<int32_t>(), multiply<int32_t>},
                                       {gemm_key<int64_t>(), multiply<int64_t>},
                                       {gemm_key<float, BFloat16>(), multiply_half<BFloat16>},
                                       {gemm_key<float, Float16>(), multiply_half<Float16>},
                                       {gemm_key<float, BFloat16, BFloat16>(), multiply_pairs}});

}  // namespace
}  // namespace gs::cpu
