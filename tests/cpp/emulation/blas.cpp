// Column-major products by their definition, after the checks that cuBLAS documents.
#include <cublas_v2.h>

#include <algorithm>
#include <vector>

#include "runtime/tensor/element.h"
#include "tests/cpp/emulation/machine.h"

namespace emulation {

struct BlasHandle {
  int device;
  cudaStream_t stream;
};

namespace {

// op(X) of a batch, which is `rows` by `columns`.
struct Operand {
  int64_t at(int64_t batch, int64_t row, int64_t column) const {
    return batch * stride +
           (operation == CUBLAS_OP_N ? row + column * leading : column + row * leading);
  }
  bool is_valid(int64_t batches, size_t size) const {
    return leading >= std::max<int64_t>(1, operation == CUBLAS_OP_N ? rows : columns) &&
           stride >= 0 && reinterpret_cast<uintptr_t>(data) % size == 0 &&
           is_device_range(data, (at(batches - 1, rows - 1, columns - 1) + 1) * size);
  }

  const void* data;
  cublasOperation_t operation;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int64_t stride;
};

template <class T>
void multiply(const Operand& a, const Operand& b, const Operand& c, int64_t batches, double alpha,
              double beta) {
  const auto read = [](const Operand& x, int64_t at) {
    return gs::convert<double>(static_cast<const T*>(x.data)[at]);
  };
  std::vector<double> sums(c.rows);
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t j = 0; j < c.columns; ++j) {
      std::fill(sums.begin(), sums.end(), 0);
      for (int64_t l = 0; l < a.columns; ++l) {
        const double factor = read(b, b.at(batch, l, j));
        for (int64_t i = 0; i < c.rows; ++i) sums[i] += read(a, a.at(batch, i, l)) * factor;
      }
      for (int64_t i = 0; i < c.rows; ++i) {
        const int64_t at = c.at(batch, i, j);
        const double kept = beta == 0 ? 0 : beta * read(c, at);
        static_cast<T*>(const_cast<void*>(c.data))[at] = gs::convert<T>(alpha * sums[i] + kept);
      }
    }
  }
}

}  // namespace
}  // namespace emulation

using emulation::Operand;

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "an emulated cuBLAS error"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new emulation::BlasHandle{emulation::current_device, nullptr};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int64_t m,
    int64_t n, int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
    int64_t a_stride, const void* b, cudaDataType b_type, int64_t ldb, int64_t b_stride,
    const void* beta, void* c, cudaDataType c_type, int64_t ldc, int64_t c_stride, int64_t batches,
    cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const bool is_double = compute == CUBLAS_COMPUTE_64F;
  if (a_type != b_type || a_type != c_type || is_double != (a_type == CUDA_R_64F) ||
      (a_type == CUDA_R_16BF && emulation::major_of(handle->device) < 8)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const size_t size = is_double ? 8 : a_type == CUDA_R_32F ? 4 : 2;
  const Operand left{a, a_operation, m, k, lda, a_stride};
  const Operand right{b, b_operation, k, n, ldb, b_stride};
  const Operand result{c, CUBLAS_OP_N, m, n, ldc, c_stride};
  // cuBLAS takes sizes of zero, but the back end is not meant to rely on what it then does.
  if (std::min({m, n, k, batches}) < 1 || handle->device != emulation::current_device ||
      !left.is_valid(batches, size) || !right.is_valid(batches, size) ||
      !result.is_valid(batches, size) || (batches > 1 && c_stride < ldc * n)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto factor = [&](const void* given) -> double {
    return is_double ? *static_cast<const double*>(given) : *static_cast<const float*>(given);
  };
  const auto multiply = is_double              ? emulation::multiply<double>
                        : a_type == CUDA_R_32F ? emulation::multiply<float>
                        : a_type == CUDA_R_16F ? emulation::multiply<gs::Float16>
                                               : emulation::multiply<gs::BFloat16>;
  const auto work = [=, alpha = factor(alpha), beta = factor(beta)] {
    multiply(left, right, result, batches, alpha, beta);
  };
  return emulation::enqueue(handle->stream, work) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                 : CUBLAS_STATUS_EXECUTION_FAILED;
}
