// The SIMD routines that all loop nests share. The instruction set's module supplies one table for
// each of float32, float64 and int64. They work on blocks of `rows` by `columns` values, and all
// strides count elements.
#pragma once

#include <array>
#include <cstddef>

#include "runtime/tensor/dtype.h"
#include "runtime/tensor/random.h"

namespace gs::cpu {

struct NestPrimitives {
  // A block whose rows are contiguous.
  struct Rows {
    const std::byte* data;
    int64_t stride;
  };
  // Several blocks of one size, and the elements from each to the next.
  struct Series {
    int64_t count = 1;
    int64_t from_step = 0;
    int64_t to_step = 0;
  };
  // Combines each value into the element of `to` that has its place. A stride of 0 reduces.
  using Accumulate = void (*)(Rows from, int64_t rows, int64_t columns, std::byte* to,
                              int64_t row_stride, int64_t column_stride);
  // Computes h = a * (the h before) + b. If `continues`, the h before the first is in memory,
  // beside the block. Otherwise it is 0.
  using Scan = void (*)(Rows a, Rows b, int64_t rows, int64_t columns, std::byte* h,
                        int64_t row_stride, bool reversed, bool continues);

  int64_t lanes;
  // By nest::Combine, less one. The second is for a `to` of float64.
  std::array<Accumulate, 3> accumulate;
  std::array<Accumulate, 3> accumulate_wide;
  Scan scan_across_rows;
  Scan scan_along_rows;
  // Fills row i of the dense `to` with from[i * stride]. It may write one vector past the end.
  void (*repeat)(const std::byte* from, int64_t stride, int64_t rows, int64_t columns,
                 std::byte* to);
  // Sets to[j][i] = from[i][j], in each block of the series.
  void (*transpose)(Rows from, int64_t rows, int64_t columns, std::byte* to, int64_t to_stride,
                    Series series);
  // Writes value number `first + i * stride` of a sequence to to[i]. For int64 that is the number
  // itself. For floats it is the uniform number that lies as far after `start`.
  void (*generate)(RandomState start, int64_t first, int64_t stride, int64_t count, std::byte* to);
};

const NestPrimitives& nest_primitives(DType dtype);

using GetNestPrimitives = const NestPrimitives*(DType dtype);
inline constexpr const char* kNestPrimitivesKey = "cpu::nest_primitives";

}  // namespace gs::cpu
