// The library's own single-threaded GEMM. A block of `b` is packed into panels as wide as a tile,
// and stays in the L2 cache while the micro-kernel multiplies it by a few rows of `a` at a time.
#include "kernels/devices/cpu/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/transpose_simd.h"
#include "kernels/matmul/micro_kernel_simd.h"
#include "runtime/tensor/device.h"

namespace gs::cpu {
namespace {

constexpr int64_t kBlockRowBytes = 1536;
constexpr int64_t kFirstLevelBytes = 32 << 10;
// A column-major `a` is transposed in strips of this many rows, a multiple of both the tile's rows
// and the vector's lanes.
constexpr int64_t kStripRows = 48;
// The stride is padded, so that the rows of a strip do not map to the same cache sets.
constexpr int64_t kStripStride = kTileDepth + 16;

// Packs a `depth` by `width` block of `b` into panels, each a contiguous `depth` by kTileColumns
// matrix. The last panel is padded with zeros to a whole number of vectors.
template <class T>
void pack(Matrix<const T> b, int64_t depth, int64_t width, T* panels) {
  using L = Lanes<T>;
  constexpr int64_t kWidth = kTileColumns<T>;
  const int64_t whole = width / kWidth * kWidth;
  if (width % L::kCount != 0) {
    T* const last = panels + whole * depth + (width - whole) / L::kCount * L::kCount;
    for (int64_t l = 0; l < depth; ++l) L::store(last + l * kWidth, typename L::Value(T(0)));
  }
  if (b.column_stride != 1) {
    for (int64_t j = 0; j < width; j += kWidth) {
      transpose(&b.at(0, j), b.column_stride, std::min(kWidth, width - j), depth,
                panels + j * depth, kWidth);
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
          L::store(panels + j * depth + l * kWidth + i, L::load(&b.at(l, j + i)));
        }
      }
    }
    for (int64_t l = first; l < end && whole < width; ++l) {
      std::copy_n(&b.at(l, whole), width - whole, panels + whole * depth + l * kWidth);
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
      micro_kernel(tile, std::min(kTileRows, p.m - i), std::min(kTileColumns<T>, p.n - j));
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

template <class T>
bool is_faster_than_blas(const GemmArgs<T>& p) {
  if (p.m == 1 || p.n == 1 || (p.b.column_stride != 1 && p.b.row_stride != 1)) return false;
  // OpenBLAS has good AVX2 kernels, but it packs both factors, which costs more than it gains for a
  // small k.
  return kHasFastMicroKernel && (Lanes<float>::kCount == 16 || p.k <= 128);
}

template <class T>
bool multiply(const GemmArgs<T>& p) {
  if (!is_faster_than_blas(p)) return false;
  const int64_t depth = even_part(p.k, kTileDepth);
  const int64_t width = even_part(p.n, kBlockRowBytes / sizeof(T), kTileColumns<T>);
  const int64_t b_bytes = p.k * p.b.row_stride * static_cast<int64_t>(sizeof(T));
  const bool reads_in_place = p.b.column_stride == 1 && p.n % Lanes<T>::kCount == 0 &&
                              b_bytes <= (p.m <= 32 ? 8 : 1) * kFirstLevelBytes;
  const Scratch<T> packed(reads_in_place ? 0 : depth * width);
  TileOffsets rows;
  if (reads_in_place) multiples(p.b.row_stride, depth, rows);
  for (int64_t l = 0; l < p.k; l += depth) {
    for (int64_t j = 0; j < p.n; j += width) {
      GemmArgs<T> block{p.a.from(0, l),           p.b.from(l, j),           p.c.from(0, j), p.m,
                        std::min(width, p.n - j), std::min(depth, p.k - l), p.start};
      if (l > 0) {
        block.start = {block.c.data, block.c.row_stride, 1};
      } else if (p.start.data != nullptr) {
        block.start = p.start.from(0, j);
      }
      if (reads_in_place) {
        multiply_block(block, {block.b.data, 1, rows.data()});
      } else {
        pack(block.b, block.k, block.n, packed.data());
        multiply_block(block, {packed.data(), block.k, kMultiples<kTileColumns<T>>.data()});
      }
    }
  }
  return true;
}

const KernelRegistration registration(DeviceKind::Cpu, {{kGemmKey<float>, multiply<float>},
                                                        {kGemmKey<double>, multiply<double>}});

}  // namespace
}  // namespace gs::cpu
