// The batched matrix product on CUDA. It brings the operands into a form that one strided, batched
// cuBLAS call accepts. Factors in half precision stay so, even for a result in float32.
#include "kernels/devices/cuda/backend.h"
#include "kernels/devices/cuda/blas.h"
#include "kernels/devices/cuda/elements.cuh"
#include "kernels/matmul/matmul.cuh"
#include "kernels/matmul/matmul.h"
#include "runtime/tensor/copy.h"

namespace gs::cuda::kernels {
namespace {

// The batch axes of a batch of matrices, broadcast to `batch`.
MergedAxes batch_axes(const Array& array, const Dims& batch) {
  const Geometry own{{array.shape().begin(), array.shape().end() - 2},
                     {array.strides().begin(), array.strides().end() - 2}};
  return {batch, std::array{&own}};
}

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
                 batch_axes(array_, batch).stride(0, 0)};
  }

  const Matrices& matrices() const { return matrices_; }

 private:
  bool has_usable_matrices() const {
    const size_t rows = array_.ndim() - 2;
    return has_blas_layout(array_.shape()[rows], array_.shape().back(), array_.strides()[rows],
                           array_.strides().back());
  }
  bool is_evenly_spaced(const Dims& batch) const {
    const MergedAxes axes = batch_axes(array_, batch);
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
  uint64_t& result = static_cast<uint64_t*>(
      p.c)[batch * p.c_batch_stride + position / p.n % p.m * p.c_row_stride + position % p.n];
  uint64_t sum = p.accumulates ? result : 0;
  for (int64_t l = 0; l < p.k; ++l) sum += a[l * p.a.column_stride] * b[l * p.b.row_stride];
  result = sum;
}

// If all of the batch shares one `b`, and the rows of `a` and of `c` go on evenly from one matrix
// to the next, this turns the batch into a single, taller GEMM.
void merge_batch(GemmArgs& p) {
  const bool rows_go_on = p.a.column_stride == 1 && p.a.row_stride >= p.k &&
                          p.a.batch_stride == p.m * p.a.row_stride &&
                          p.c_batch_stride == p.m * p.c_row_stride;
  if (p.b.batch_stride == 0 && rows_go_on) p.m *= std::exchange(p.batches, 1);
}

// The dtype in which the factors are multiplied, for a result of the dtype `result`.
DType factors_dtype(const Device& device, const Array& x, const Array& y, DType result) {
  const bool keeps_half = result == DType::Float32 && is_half(x.dtype()) && x.dtype() == y.dtype();
  return keeps_half ? blas_dtype(device, x.dtype()) : result;
}

// Sets where a GEMM writes to `out`, and returns whether it can. The rows and the matrices may have
// gaps between them, as a slice of a larger result has.
bool set_result(GemmArgs& p, const Array& out, const Dims& batch) {
  const MergedAxes axes = batch_axes(out, batch);
  p.c = pointer<void>(out);
  p.c_row_stride = p.m == 1 ? p.n : out.strides()[out.ndim() - 2];
  p.c_batch_stride = p.batches == 1 ? p.m * p.c_row_stride : axes.stride(0, 0);
  return out.dtype() == p.result && (p.n == 1 || out.strides().back() == 1) && axes.rank() <= 1 &&
         p.c_row_stride >= p.n && p.c_batch_stride >= p.m * p.c_row_stride;
}

// Adds a bias in the GEMM's epilogue, if it has one value for each column and cuBLASLt is willing.
bool multiply_with_row(Device& device, const GemmArgs& p, const Array& bias) {
  if (!is_float(p.result) || p.n == 1 || p.k == 1 || p.factors != p.result || p.batches != 1 ||
      bias.numel() != p.n || bias.shape().back() != p.n) {
    return false;
  }
  const bool is_ready = bias.is_contiguous() && bias.dtype() == p.result &&
                        is_aligned(pointer<void>(bias), kVectorBytes);
  const Array row = is_ready ? bias : clone(bias, p.result);
  return blas_multiply_with_bias(device, p, pointer<void>(row));
}

}  // namespace

void scaled_matmul(double scale, const Array& x, const Array& y, const Array& bias,
                   bool transpose_x, bool transpose_y, const Array& out) {
  if (out.numel() == 0) return;
  const int64_t k = x.shape()[x.ndim() - (transpose_x ? 2 : 1)];
  if (k == 0) return bias.defined() ? copy_array(bias, out) : fill(out, 0);

  Device& device = Device::use(out.place());
  const DType result = is_float(out.dtype()) ? blas_dtype(device, out.dtype()) : DType::Int64;
  const DType factors = factors_dtype(device, x, y, result);
  const Dims batch(out.shape().begin(), out.shape().end() - 2);
  const Factor a(x, transpose_x, batch, factors);
  const Factor b(y, transpose_y, batch, factors);
  GemmArgs product{.factors = factors,
                   .result = result,
                   .a = a.matrices(),
                   .b = b.matrices(),
                   .batches = numel_of(batch),
                   .m = out.shape()[out.ndim() - 2],
                   .n = out.shape().back(),
                   .k = k,
                   .accumulates = bias.defined(),
                   .scale = scale};
  Array target = out;
  if (!set_result(product, target, batch)) {
    target = Array(out.shape(), result, out.place());
    set_result(product, target, batch);
  }
  merge_batch(product);
  if (!bias.defined() || bias.is_same_as(out) || !multiply_with_row(device, product, bias)) {
    if (bias.defined()) copy_array(bias, target);
    is_float(result) ? blas_multiply(device, product)
                     : launch(device, out.numel(), integer_gemm_kernel, product);
  }
  copy_array(target, out);
}

void matmul(const Array& x, const Array& y, const Array& bias, bool transpose_x, bool transpose_y,
            const Array& out) {
  scaled_matmul(1, x, y, bias, transpose_x, transpose_y, out);
}

namespace {
const KernelRegistration registration(DeviceKind::Cuda, {{kMatmulKey, matmul}});
}

}  // namespace gs::cuda::kernels
