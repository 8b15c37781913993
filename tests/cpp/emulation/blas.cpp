// Column-major products by their definition, after the checks that cuBLAS and cuBLASLt document.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/cpp/emulation/library_calls.h"
#include "tests/cpp/emulation/machine.h"

namespace emulation {

struct BlasHandle {
  int device;
  cudaStream_t stream;
};

namespace {

gs::DType dtype_of(cudaDataType type) {
  using gs::DType;
  return std::array{DType::Float16, DType::BFloat16, DType::Float32, DType::Float64}[type];
}

bool is_aligned(const void* address, uint64_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

// op(X) of a batch, which is `rows` by `columns`.
struct Operand {
  int64_t at(int64_t batch, int64_t row, int64_t column) const {
    return batch * stride +
           (operation == CUBLAS_OP_N ? row + column * leading : column + row * leading);
  }
  bool is_valid(int64_t batches) const {
    const int64_t size = gs::item_size(values.dtype);
    return leading >= std::max<int64_t>(1, operation == CUBLAS_OP_N ? rows : columns) &&
           stride >= 0 && is_aligned(values.data, size) &&
           is_device_range(values.data, (at(batches - 1, rows - 1, columns - 1) + 1) * size);
  }
  // Returns one matrix, column by column.
  std::vector<double> matrix(int64_t batch, bool as_tf32) const {
    std::vector<double> found;
    found.reserve(rows * columns);
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) found.push_back(values.read(at(batch, i, j), as_tf32));
    }
    return found;
  }

  Floats values;
  cublasOperation_t operation;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int64_t stride;
};

// c = alpha a b + beta c + bias, where any bias has one element for each row.
struct Product {
  cublasStatus_t enqueue_on(const BlasHandle& handle, cudaStream_t stream, const void* alpha,
                            const void* beta) const {
    using gs::DType;
    const DType factors = a.values.dtype;
    const bool widens = gs::is_half(factors) && c.values.dtype == DType::Float32;
    if (b.values.dtype != factors || (c.values.dtype != factors && !widens) ||
        (compute == CUBLAS_COMPUTE_64F) != (factors == DType::Float64) ||
        (compute == CUBLAS_COMPUTE_32F_FAST_TF32 && factors != DType::Float32) ||
        (factors == DType::BFloat16 && major_of(handle.device) < 8)) {
      return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    // cuBLAS takes sizes of zero, but the back end is not meant to rely on what it then does.
    if (std::min({c.rows, c.columns, a.columns, batches}) < 1 || handle.device != current_device ||
        a.rows != c.rows || b.columns != c.columns || a.columns != b.rows || !a.is_valid(batches) ||
        !b.is_valid(batches) || !c.is_valid(batches) ||
        (batches > 1 && c.stride < c.leading * c.columns) ||
        (bias != nullptr && !is_device_range(bias, c.rows * gs::item_size(c.values.dtype)))) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    count_call(bias != nullptr ? "gemm with bias" : "gemm", factors);
    const DType scale = gs::compute_dtype(factors);
    const auto work = [*this, alpha = Floats{alpha, scale}.read(0),
                       beta = Floats{beta, scale}.read(0)] { multiply(alpha, beta); };
    return enqueue(stream, work) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                : CUBLAS_STATUS_EXECUTION_FAILED;
  }

  void multiply(double alpha, double beta) const {
    std::vector<double> sums(c.rows);
    for (int64_t batch = 0; batch < batches; ++batch) {
      const std::vector<double> left = a.matrix(batch, compute == CUBLAS_COMPUTE_32F_FAST_TF32);
      const std::vector<double> right = b.matrix(batch, compute == CUBLAS_COMPUTE_32F_FAST_TF32);
      for (int64_t j = 0; j < c.columns; ++j) {
        std::fill(sums.begin(), sums.end(), 0);
        for (int64_t l = 0; l < a.columns; ++l) {
          const double factor = right[j * b.rows + l];
          for (int64_t i = 0; i < c.rows; ++i) sums[i] += left[l * a.rows + i] * factor;
        }
        for (int64_t i = 0; i < c.rows; ++i) {
          const int64_t at = c.at(batch, i, j);
          const double kept = beta == 0 ? 0 : beta * c.values.read(at);
          const double added = bias == nullptr ? 0 : Floats{bias, c.values.dtype}.read(i);
          c.values.write(at, alpha * sums[i] + kept + added);
        }
      }
    }
  }

  Operand a, b, c;
  int64_t batches;
  cublasComputeType_t compute;
  const void* bias = nullptr;
};

// cuBLASLt insists on each attribute's size. Only the last of each kind has eight bytes.
template <size_t N>
cublasStatus_t set_attribute(std::array<uint64_t, N>& attributes, size_t name, const void* value,
                             size_t size) {
  if (size != (name + 1 == N ? 8 : 4)) return CUBLAS_STATUS_INVALID_VALUE;
  attributes[name] = 0;
  std::memcpy(&attributes[name], value, size);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace
}  // namespace emulation

using namespace emulation;

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "an emulated cuBLAS error"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new BlasHandle{current_device, nullptr};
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
  const Product product{{{a, dtype_of(a_type)}, a_operation, m, k, lda, a_stride},
                        {{b, dtype_of(b_type)}, b_operation, k, n, ldb, b_stride},
                        {{c, dtype_of(c_type)}, CUBLAS_OP_N, m, n, ldc, c_stride},
                        batches,
                        compute};
  return product.enqueue_on(*handle, handle->stream, alpha, beta);
}

cublasStatus_t cublasLtMatmulDescInit(cublasLtMatmulDescOpaque_t* operation,
                                      cublasComputeType_t compute, cudaDataType scale) {
  *operation = {compute, scale, {CUBLAS_OP_N, CUBLAS_OP_N, CUBLASLT_EPILOGUE_DEFAULT, 0}};
  return scale == (compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F)
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDescOpaque_t* operation,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t size) {
  return set_attribute(operation->attributes, name, value, size);
}

cublasStatus_t cublasLtMatrixLayoutInit(cublasLtMatrixLayoutOpaque_t* layout, cudaDataType type,
                                        int64_t rows, int64_t columns, int64_t leading) {
  *layout = {type, rows, columns, leading};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceInit(cublasLtMatmulPreferenceOpaque_t* preference) {
  *preference = {{256, 256, 256, 256, 7, 0}};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreferenceOpaque_t* preference,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t size) {
  return set_attribute(preference->attributes, name, value, size);
}

// Its kernel relies on all the alignment that it was promised. The older device has none for
// float64, so that the tests also see cuBLASLt decline.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, const cublasLtMatmulDescOpaque_t* operation,
    const cublasLtMatrixLayoutOpaque_t* /*a*/, const cublasLtMatrixLayoutOpaque_t* /*b*/,
    const cublasLtMatrixLayoutOpaque_t* /*c*/, const cublasLtMatrixLayoutOpaque_t* /*d*/,
    const cublasLtMatmulPreferenceOpaque_t* preference, int room,
    cublasLtMatmulHeuristicResult_t* results, int* found) {
  const auto& wanted = preference->attributes;
  if (room < 1) return CUBLAS_STATUS_INVALID_VALUE;
  if (wanted[CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK] !=
      CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) {
    die("cuBLASLt may choose a kernel that rounds its partial sums");
  }
  const size_t workspace = std::min<size_t>(wanted[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES], 1000);
  results[0] = {
      {{wanted[0], wanted[1], wanted[2], wanted[3]}, workspace}, workspace, CUBLAS_STATUS_SUCCESS};
  *found = operation->compute == CUBLAS_COMPUTE_64F && major_of(current_device) < 8 ? 0 : 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, const cublasLtMatmulDescOpaque_t* operation,
                              const void* alpha, const void* a,
                              const cublasLtMatrixLayoutOpaque_t* a_layout, const void* b,
                              const cublasLtMatrixLayoutOpaque_t* b_layout, const void* beta,
                              const void* c, const cublasLtMatrixLayoutOpaque_t* c_layout, void* d,
                              const cublasLtMatrixLayoutOpaque_t* d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_size, cudaStream_t stream) {
  const auto& set = operation->attributes;
  if (c != d || c_layout != d_layout) die("only a product in place is emulated");
  const auto& promised = algorithm->alignments;
  if (!is_aligned(a, promised[0]) || !is_aligned(b, promised[1]) || !is_aligned(c, promised[2]) ||
      !is_aligned(d, promised[3]) || workspace_size < algorithm->workspace ||
      !is_aligned(workspace, 256) || !is_device_range(workspace, workspace_size)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto operand = [](const void* data, const cublasLtMatrixLayoutOpaque_t& stored,
                          uint64_t transposes) {
    const Floats values{data, dtype_of(stored.type)};
    return transposes == CUBLAS_OP_N
               ? Operand{values, CUBLAS_OP_N, stored.rows, stored.columns, stored.leading, 0}
               : Operand{values, CUBLAS_OP_T, stored.columns, stored.rows, stored.leading, 0};
  };
  const bool has_bias = set[CUBLASLT_MATMUL_DESC_EPILOGUE] == CUBLASLT_EPILOGUE_BIAS;
  const Product product{
      operand(a, *a_layout, set[CUBLASLT_MATMUL_DESC_TRANSA]),
      operand(b, *b_layout, set[CUBLASLT_MATMUL_DESC_TRANSB]),
      operand(d, *d_layout, CUBLAS_OP_N),
      1,
      operation->compute,
      has_bias ? std::bit_cast<const void*>(set[CUBLASLT_MATMUL_DESC_BIAS_POINTER]) : nullptr};
  return product.enqueue_on(*reinterpret_cast<BlasHandle*>(handle), stream, alpha, beta);
}
