// Calls cuBLAS for matrix products, with one handle for each GPU.
#include "kernels/devices/cuda/blas.h"

#include <cublas_v2.h>

#include <algorithm>
#include <map>
#include <optional>

#include "runtime/base/message.h"

namespace gs::cuda {
namespace {

void check_blas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  static_cast<void>(cudaGetLastError());
  throw_as(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorKind::Memory : ErrorKind::Runtime,
           message("{} failed: {}", call, cublasGetStatusString(status)));
}

// A GPU's cuBLAS handle. It must be made while that GPU is current, and used under the mutex.
struct Handle {
  explicit Handle(Device& device) {
    // cuBLAS allocates its workspace outside our memory pool, which may be holding all free memory.
    if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) {
      static_cast<void>(cudaGetLastError());
      device.allocator().empty_cache();
      check_blas(cublasCreate(&handle), "cublasCreate");
    }
    check_blas(cublasSetStream(handle, device.stream()), "cublasSetStream");
    // Without this, a split-K GEMM may round its partial sums to 16 bits.
    check_blas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
               "cublasSetMathMode");
  }

  cublasHandle_t handle = nullptr;
  std::mutex mutex;
};

Handle& handle_for(Device& device) {
  static constinit std::mutex mutex;
  static auto* const handles = new std::map<int, Handle>;
  const std::lock_guard lock(mutex);
  return handles->try_emplace(device.index(), device).first->second;
}

// How cuBLAS is told about a matrix. It is column-major, so it reads a row-major matrix as its
// transpose, which is what `multiply` needs.
struct Operand {
  cublasOperation_t operation;
  int64_t leading;
};

// Describes the transpose of a matrix, or returns nullopt if cuBLAS cannot read it. The leading
// dimension must be at least the length of a stored row or column, even if there is only one.
std::optional<Operand> transpose_of(int64_t rows, int64_t columns, int64_t row_stride,
                                    int64_t column_stride) {
  if ((columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns)) {
    return Operand{CUBLAS_OP_N, rows == 1 ? columns : row_stride};
  }
  if ((rows == 1 || row_stride == 1) && (columns == 1 || column_stride >= rows)) {
    return Operand{CUBLAS_OP_T, columns == 1 ? rows : column_stride};
  }
  return std::nullopt;
}

cudaDataType data_type(DType dtype) {
  if (dtype == DType::Float16) return CUDA_R_16F;
  if (dtype == DType::BFloat16) return CUDA_R_16BF;
  return dtype == DType::Float32 ? CUDA_R_32F : CUDA_R_64F;
}

// Computes the row-major c = a b as the column-major c^T = b^T a^T. `Factor` is the type of alpha
// and beta, which must match `compute`.
template <class Factor>
void multiply(cublasHandle_t handle, cudaDataType type, cublasComputeType_t compute,
              const GemmArgs& p) {
  const Operand a = transpose_of(p.m, p.k, p.a.row_stride, p.a.column_stride).value();
  const Operand b = transpose_of(p.k, p.n, p.b.row_stride, p.b.column_stride).value();
  const Factor alpha = 1;
  const Factor beta = p.accumulates ? 1 : 0;
  const bool is_wide = std::max({p.m, p.n, p.k, p.batches, a.leading, b.leading}) > INT32_MAX;
  if (p.batches == 1 && !is_wide) {
    return check_blas(
        cublasGemmEx(handle, b.operation, a.operation, int(p.n), int(p.m), int(p.k), &alpha,
                     p.b.data, type, int(b.leading), p.a.data, type, int(a.leading), &beta, p.c,
                     type, int(p.n), compute, CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
  }
  const auto batched = [&]<class Size>(Size, const auto& function) {
    return function(handle, b.operation, a.operation, Size(p.n), Size(p.m), Size(p.k), &alpha,
                    p.b.data, type, Size(b.leading), p.b.batch_stride, p.a.data, type,
                    Size(a.leading), p.a.batch_stride, &beta, p.c, type, Size(p.n), p.m * p.n,
                    Size(p.batches), compute, CUBLAS_GEMM_DEFAULT);
  };
  // The 32-bit function is overloaded, so it needs a lambda to be given as an argument.
  const auto narrow = [](auto... args) { return cublasGemmStridedBatchedEx(args...); };
  check_blas(is_wide ? batched(int64_t{}, cublasGemmStridedBatchedEx_64) : batched(int{}, narrow),
             "cublasGemmStridedBatchedEx");
}

}  // namespace

bool has_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {
  return transpose_of(rows, columns, row_stride, column_stride).has_value();
}

DType blas_dtype(const Device& device, DType dtype) {
  const bool lacks_it = is_float8(dtype) || (dtype == DType::BFloat16 && device.major() < 8);
  return lacks_it ? DType::Float32 : dtype;
}

void blas_multiply(Device& device, DType dtype, const GemmArgs& product) {
  Handle& own = handle_for(device);
  const std::lock_guard lock(own.mutex);
  if (dtype == DType::Float64) {
    multiply<double>(own.handle, CUDA_R_64F, CUBLAS_COMPUTE_64F, product);
  } else {
    multiply<float>(own.handle, data_type(dtype), CUBLAS_COMPUTE_32F, product);
  }
}

}  // namespace gs::cuda
