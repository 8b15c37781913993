// The batched matrix product on CUDA. It brings the operands into a form that one strided, batched
// cuBLAS call accepts.
#include "kernels/devices/cuda/backend.h"
#include "kernels/devices/cuda/blas.h"
#include "kernels/devices/cuda/launch.cuh"
#include "kernels/matmul/matmul.h"
#include "runtime/tensor/copy.h"

namespace gs::cuda::kernels {
namespace {

// One factor, with a single stride from each matrix of the batch to the next. It is copied only if
// its dtype or strides require that.
class Factor {
 public:
  Factor(const Array& x, bool transpose, const Dims& batch, DType dtype) : array_(x) {
    if (x.dtype() != dtype || !has_usable_matrices()) {
      array_ = clone(without_repeated_matrices(x), dtype);
    }
    if (!is_evenly_spaced(batch)) {
      Dims shape = batch;
      shape.append(x.shape().end() - 2, x.shape().end());
      const Array repeated(shape, dtype, x.place());
      copy(array_, repeated);
      array_ = repeated;
    }
    const int64_t down = array_.strides()[array_.ndim() - 2];
    const int64_t across = array_.strides().back();
    matrices_ = {pointer<void>(array_), transpose ? across : down, transpose ? down : across,
                 batch_axes(batch).stride(0, 0)};
  }

  const Matrices& matrices() const { return matrices_; }

 private:
  bool has_usable_matrices() const {
    const size_t rows = array_.ndim() - 2;
    return has_blas_layout(array_.shape()[rows], array_.shape().back(), array_.strides()[rows],
                           array_.strides().back());
  }
  MergedAxes batch_axes(const Dims& batch) const {
    const Geometry own{{array_.shape().begin(), array_.shape().end() - 2},
                       {array_.strides().begin(), array_.strides().end() - 2}};
    return {batch, std::array{&own}};
  }
  bool is_evenly_spaced(const Dims& batch) const {
    const MergedAxes axes = batch_axes(batch);
    return axes.rank() <= 1 && axes.stride(0, 0) >= 0;
  }

  Array array_;
  Matrices matrices_{};
};

// cuBLAS cannot multiply int64, so this naive kernel does. Unsigned arithmetic wraps, as on the
// CPU.
__global__ void integer_gemm_kernel(GemmArgs p) {
  const int64_t position = thread_position();
  if (position >= p.batches * p.m * p.n) return;
  const int64_t batch = position / p.n / p.m;
  const auto* a = static_cast<const uint64_t*>(p.a.data) + batch * p.a.batch_stride +
                  position / p.n % p.m * p.a.row_stride;
  const auto* b = static_cast<const uint64_t*>(p.b.data) + batch * p.b.batch_stride +
                  position % p.n * p.b.column_stride;
  uint64_t& result = static_cast<uint64_t*>(p.c)[position];
  uint64_t sum = p.accumulates ? result : 0;
  for (int64_t l = 0; l < p.k; ++l) sum += a[l * p.a.column_stride] * b[l * p.b.row_stride];
  result = sum;
}

// If all of the batch shares one `b`, and the matrices of `a` follow each other in memory, this
// turns the batch into a single, taller GEMM.
void merge_batch(GemmArgs& p) {
  const bool rows_go_on =
      p.a.column_stride == 1 && p.a.row_stride >= p.k && p.a.batch_stride == p.m * p.a.row_stride;
  if (p.b.batch_stride == 0 && rows_go_on) p.m *= std::exchange(p.batches, 1);
}

}  // namespace

void matmul(const Array& x, const Array& y, const Array& bias, bool transpose_x, bool transpose_y,
            const Array& out) {
  if (out.numel() == 0) return;
  Device& device = Device::use(out.place());
  const DType dtype = is_float(out.dtype()) ? blas_dtype(device, out.dtype()) : DType::Int64;
  const int64_t k = x.shape()[x.ndim() - (transpose_x ? 2 : 1)];
  const Staged result(out, dtype);
  if (bias.defined()) {
    copy_array(bias, result.array());
  } else if (k == 0) {
    fill(result.array(), 0);
  }
  if (k == 0) return result.finish();

  const Dims batch(out.shape().begin(), out.shape().end() - 2);
  const Factor a(x, transpose_x, batch, dtype);
  const Factor b(y, transpose_y, batch, dtype);
  GemmArgs product{.a = a.matrices(),
                   .b = b.matrices(),
                   .c = pointer<void>(result.array()),
                   .batches = numel_of(batch),
                   .m = out.shape()[out.ndim() - 2],
                   .n = out.shape().back(),
                   .k = k,
                   .accumulates = bias.defined()};
  merge_batch(product);
  if (is_float(dtype)) {
    blas_multiply(device, dtype, product);
  } else {
    launch(device, out.numel(), integer_gemm_kernel, product);
  }
  result.finish();
}

namespace {
const KernelRegistration registration(DeviceKind::Cuda, {{kMatmulKey, matmul}});
}

}  // namespace gs::cuda::kernels
