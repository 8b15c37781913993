// The batched matrix product on the CPU. It broadcasts the batch, and cuts the work into
// single-threaded GEMMs for the thread pool.
#include <algorithm>
#include <concepts>

#include "kernels/devices/cpu/blas.h"
#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/strided_access.h"
#include "kernels/devices/instruction_sets.h"
#include "kernels/matmul/matmul.h"
#include "kernels/view/views.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace gs::cpu::kernels {
namespace {

// The number of multiply-adds that makes a task worth handing to another core.
constexpr double kTaskWork = 1 << 20;
constexpr int64_t kPartAlignment = 16;

// Returns `x`, or a copy of it if BLAS cannot read its dtype or strides.
Array readable(const Array& x, DType compute) {
  const size_t rows = x.ndim() - 2;
  const bool fits = x.dtype() == compute && has_blas_layout(x.shape()[rows], x.shape().back(),
                                                            x.strides()[rows], x.strides().back());
  if (fits) return x;
  // A conversion keeps a matrix column-major, since transposing it would cost more.
  const Array distinct = without_repeated_matrices(x);
  if (x.strides()[rows] != 1) return clone(distinct, compute);
  const auto turned = [](const Array& each) {
    return each.with_geometry(views::move_axes(each.geometry(), -1, -2));
  };
  return turned(clone(turned(distinct), compute));
}

// Returns the matrix of `x` that is broadcast to position `batch` of the result's batch.
template <class T>
Matrix<T> matrix_at(const Array& x, const Dims& result_shape, int64_t batch, bool transpose) {
  int64_t offset = 0;
  for (size_t back = 3; back <= x.ndim(); ++back) {
    const int64_t size = result_shape[result_shape.size() - back];
    if (x.shape()[x.ndim() - back] != 1) offset += batch % size * x.strides()[x.ndim() - back];
    batch /= size;
  }
  const Matrix<T> matrix{x.data<T>() + offset, x.strides()[x.ndim() - 2], x.strides().back()};
  return transpose ? matrix.transposed() : matrix;
}

// The stride along an axis of size 1 means nothing. This makes sure that one stride is 1.
template <class T>
Matrix<T> with_unit_stride(Matrix<T> matrix, int64_t rows, int64_t columns) {
  if (matrix.row_stride != 1 && matrix.column_stride != 1) {
    if (columns == 1) matrix.column_stride = 1;
    if (rows == 1 && columns != 1) matrix.row_stride = 1;
  }
  return matrix;
}

// Runs our own GEMM, or else BLAS, or else a naive loop.
template <class T, class B, class A>
void multiply(const GemmArgs<T, B, A>& p) {
  static const Kernel<GemmKernel<T, B, A>> gemm(gemm_key<T, B, A>());
  if (gemm.on({})(p)) return;
  if constexpr (std::floating_point<B>) {
    if (blas_multiply(p)) return;
  }
  for (int64_t i = 0; i < p.m; ++i) {
    for (int64_t j = 0; j < p.n; ++j) {
      double sum = p.start.data != nullptr ? p.start.at(i, j) : 0;
      for (int64_t l = 0; l < p.k; ++l) {
        sum += convert<double>(p.a.at(i, l)) * convert<double>(p.b.at(l, j));
      }
      p.c.at(i, j) = convert<T>(sum);
    }
  }
}

// Splits a long inner axis in two (pairwise summation), so that the rounding error grows with the
// logarithm of its length. The limit is lower for a thin product, which is summed term by term,
// than for a wide one, which is summed in blocks.
template <class T, class B, class A>
void multiply_pairwise(const GemmArgs<T, B, A>& p) {
  const int64_t longest = std::min(p.m, p.n) < kPartAlignment ? 1 << 11 : 1 << 17;
  if (p.k <= longest) return multiply(p);
  const int64_t half = p.k / 2 & -kPartAlignment;
  multiply_pairwise<T, B, A>({p.a, p.b, p.c, p.m, p.n, half, p.start});
  const Scratch<T> memory(p.m * p.n);
  const Matrix<T> rest{memory.data(), p.n, 1};
  multiply_pairwise<T, B, A>(
      {p.a.from(0, half), p.b.from(half, 0), rest, p.m, p.n, p.k - half, {}});
  for (int64_t i = 0; i < p.m; ++i) {
    for (int64_t j = 0; j < p.n; ++j) p.c.at(i, j) += rest.at(i, j);
  }
}

// Computes one of `parts` parts of a product. It cuts along the longer side of the result, so that
// the operand which every part has to pack is the smaller one.
template <class T, class B, class A>
void multiply_part(GemmArgs<T, B, A> p, int64_t part, int64_t parts) {
  const bool by_rows = p.m >= p.n;
  int64_t& side = by_rows ? p.m : p.n;
  const int64_t step = ((side + parts - 1) / parts + kPartAlignment - 1) & -kPartAlignment;
  const int64_t start = part * step;
  if (start >= side) return;
  side = std::min(step, side - start);
  const int64_t row = by_rows ? start : 0;
  const int64_t column = by_rows ? 0 : start;
  p.a = p.a.from(row, 0);
  p.b = p.b.from(0, column);
  p.c = p.c.from(row, column);
  if (p.start.data != nullptr) p.start = p.start.from(row, column);
  multiply_pairwise(p);
}

// Calls `visit(T{}, B{}, A{})` with the types in which the sums are kept, and `y` and `x` are read.
// A half-precision `y`, which is usually a weight, is never widened as a whole.
void visit_types(DType x, DType y, DType compute, int64_t rows, const auto& visit) {
  constexpr int64_t kLeastPairedRows = 5;
  if (compute == DType::Int32) return visit(int32_t{}, int32_t{}, int32_t{});
  if (compute == DType::Float32 && y == DType::Float16) return visit(float{}, Float16{}, float{});
  if (compute == DType::Float32 && y == DType::BFloat16) {
    const bool pairs = x == y && rows >= kLeastPairedRows && multiplies_bfloat16_pairs();
    return pairs ? visit(float{}, BFloat16{}, BFloat16{}) : visit(float{}, BFloat16{}, float{});
  }
  visit_compute(compute, [&](auto zero) { visit(zero, zero, zero); });
}

}  // namespace

void matmul(const Array& x, const Array& y, const Array& bias, bool transpose_x, bool transpose_y,
            const Array& out) {
  if (out.numel() == 0) return;
  // Sums that wrap at 32 bits have the right low bits.
  const DType compute = out.dtype() < DType::Int64 ? DType::Int32 : compute_dtype(out.dtype());
  const int64_t m = out.shape()[out.ndim() - 2];
  const int64_t n = out.shape().back();
  if (n == 1 && m > 1 && !bias.defined()) {
    // A matrix times a vector is computed as its transpose, so that the matrix is the right factor.
    const Array row = out.with_geometry(views::move_axes(out.geometry(), -1, -2));
    return matmul(y, x, bias, !transpose_y, !transpose_x, row);
  }
  const int64_t k = x.shape()[x.ndim() - (transpose_x ? 2 : 1)];
  const Staged result(out, compute);
  const bool is_one_row = bias.defined() && k > 0 && bias.dtype() == compute && bias.ndim() == 1 &&
                          bias.numel() == n && bias.is_contiguous();
  if (bias.defined()) {
    if (!is_one_row) copy_array(bias, result.array());
  } else if (k == 0) {
    fill(result.array(), 0);
  }
  if (k == 0) return result.finish();

  const int64_t batches = out.numel() / (m * n);
  // A product of few rows waits for memory, as long as one of several rows would compute.
  const double tasks_each =
      static_cast<double>(std::max<int64_t>(m, 4) * n) * static_cast<double>(k) / kTaskWork;
  const int64_t threads_each = (get_num_threads() + batches - 1) / batches;
  const auto parts =
      static_cast<int64_t>(std::clamp(tasks_each, 1.0, static_cast<double>(threads_each)));
  visit_types(x.dtype(), y.dtype(), compute, m, [&]<class T, class B, class A>(T, B, A) {
    const Array a = readable(x, Narrow<A> ? x.dtype() : compute);
    const Array b = readable(y, Narrow<B> ? y.dtype() : compute);
    const auto grain = static_cast<int64_t>(1 / tasks_each);
    parallel_for(batches * parts, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t batch = task / parts;
        T* const c = result.data<T>() + batch * m * n;
        const Matrix<const T> start{is_one_row       ? bias.data<T>()
                                    : bias.defined() ? c
                                                     : nullptr,
                                    is_one_row ? 0 : n, 1};
        multiply_part<T, B, A>(
            {with_unit_stride(matrix_at<const A>(a, out.shape(), batch, transpose_x), m, k),
             with_unit_stride(matrix_at<const B>(b, out.shape(), batch, transpose_y), k, n),
             {c, n, 1},
             m,
             n,
             k,
             start},
            task % parts, parts);
      }
    });
  });
  result.finish();
}

namespace {
const KernelRegistration registration(DeviceKind::Cpu, {{kMatmulKey, matmul}});
}

}  // namespace gs::cpu::kernels
