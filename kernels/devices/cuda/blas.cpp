// Calls cuBLAS and cuBLASLt for matrix products, with one handle for each GPU.
#include "kernels/devices/cuda/blas.h"

#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "kernels/devices/cuda/workspace.h"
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

cublasComputeType_t compute_type(DType factors) {
  if (factors == DType::Float64) return CUBLAS_COMPUTE_64F;
  const bool rounds = factors == DType::Float32 && gpu::settings().allows_tf32;
  return rounds ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// Computes the row-major c = a b as the column-major c^T = b^T a^T. `Factor` is the type of alpha
// and beta, which must match the compute type.
template <class Factor>
void multiply(cublasHandle_t handle, const GemmArgs& p) {
  const cudaDataType type = data_type(p.factors);
  const cudaDataType c_type = data_type(p.result);
  const cublasComputeType_t compute = compute_type(p.factors);
  const Operand a = transpose_of(p.m, p.k, p.a.row_stride, p.a.column_stride).value();
  const Operand b = transpose_of(p.k, p.n, p.b.row_stride, p.b.column_stride).value();
  const auto alpha = static_cast<Factor>(p.scale);
  const Factor beta = p.accumulates ? 1 : 0;
  const bool is_wide =
      std::max({p.m, p.n, p.k, p.batches, a.leading, b.leading, p.c_row_stride}) > INT32_MAX;
  if (p.batches == 1 && !is_wide) {
    return check_blas(
        cublasGemmEx(handle, b.operation, a.operation, int(p.n), int(p.m), int(p.k), &alpha,
                     p.b.data, type, int(b.leading), p.a.data, type, int(a.leading), &beta, p.c,
                     c_type, int(p.c_row_stride), compute, CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
  }
  const auto batched = [&]<class Size>(Size, const auto& function) {
    return function(handle, b.operation, a.operation, Size(p.n), Size(p.m), Size(p.k), &alpha,
                    p.b.data, type, Size(b.leading), p.b.batch_stride, p.a.data, type,
                    Size(a.leading), p.a.batch_stride, &beta, p.c, c_type, Size(p.c_row_stride),
                    p.c_batch_stride, Size(p.batches), compute, CUBLAS_GEMM_DEFAULT);
  };
  // The 32-bit function is overloaded, so it needs a lambda to be given as an argument.
  const auto narrow = [](auto... args) { return cublasGemmStridedBatchedEx(args...); };
  check_blas(is_wide ? batched(int64_t{}, cublasGemmStridedBatchedEx_64) : batched(int{}, narrow),
             "cublasGemmStridedBatchedEx");
}

// The largest power of two, up to cuBLASLt's default of 256, that divides an address.
uint32_t alignment_of(const void* address) {
  return uint32_t{1} << std::countr_zero(reinterpret_cast<uintptr_t>(address) | 256);
}

// Does the same with cuBLASLt. The bias has an element for each row of c^T, as its epilogue wants.
// The descriptors lie on the stack, and need no destruction.
template <class Factor>
bool multiply_with_bias(cublasLtHandle_t handle, Device& device, const GemmArgs& p,
                        const void* bias) {
  // This is what NVIDIA recommends for Hopper and later. Only what a kernel uses is allocated.
  constexpr uint64_t kMostWorkspace = uint64_t{32} << 20;
  const Operand a = transpose_of(p.m, p.k, p.a.row_stride, p.a.column_stride).value();
  const Operand b = transpose_of(p.k, p.n, p.b.row_stride, p.b.column_stride).value();

  cublasLtMatmulDescOpaque_t operation{};
  check_blas(cublasLtMatmulDescInit(&operation, compute_type(p.factors),
                                    data_type(compute_dtype(p.factors))),
             "cublasLtMatmulDescInit");
  const auto set = [&](cublasLtMatmulDescAttributes_t name, const auto& value) {
    check_blas(cublasLtMatmulDescSetAttribute(&operation, name, &value, sizeof value),
               "cublasLtMatmulDescSetAttribute");
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, static_cast<int32_t>(b.operation));
  set(CUBLASLT_MATMUL_DESC_TRANSB, static_cast<int32_t>(a.operation));
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, static_cast<uint32_t>(CUBLASLT_EPILOGUE_BIAS));
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);

  // A layout gives the sizes of a matrix as it is stored, before any transposition.
  const auto layout = [&](const Operand& operand, int64_t rows, int64_t columns) {
    if (operand.operation == CUBLAS_OP_T) std::swap(rows, columns);
    cublasLtMatrixLayoutOpaque_t made{};
    check_blas(
        cublasLtMatrixLayoutInit(&made, data_type(p.factors), rows, columns, operand.leading),
        "cublasLtMatrixLayoutInit");
    return made;
  };
  auto left = layout(b, p.n, p.k);
  auto right = layout(a, p.k, p.m);
  auto result = layout({CUBLAS_OP_N, p.c_row_stride}, p.n, p.m);

  cublasLtMatmulPreferenceOpaque_t preference{};
  check_blas(cublasLtMatmulPreferenceInit(&preference), "cublasLtMatmulPreferenceInit");
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, const auto& value) {
    check_blas(cublasLtMatmulPreferenceSetAttribute(&preference, name, &value, sizeof value),
               "cublasLtMatmulPreferenceSetAttribute");
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
  // The other schemes of a split-K GEMM round its partial sums to the result's dtype.
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         static_cast<uint32_t>(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
  // The heuristic sees no pointer but the bias, and would assume an alignment of 256 bytes.
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(p.b.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(p.a.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(p.c));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(p.c));

  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle, &operation, &left, &right, &result,
                                                         &result, &preference, 1, &best, &found);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check_blas(status, "cublasLtMatmulAlgoGetHeuristic");
  if (found == 0 || best.state != CUBLAS_STATUS_SUCCESS) return false;

  const Workspace workspace(device, best.workspaceSize);
  const auto alpha = static_cast<Factor>(p.scale);
  const Factor beta = 0;
  status = cublasLtMatmul(handle, &operation, &alpha, p.b.data, &left, p.a.data, &right, &beta, p.c,
                          &result, p.c, &result, &best.algo, workspace.data(), best.workspaceSize,
                          device.stream());
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check_blas(status, "cublasLtMatmul");
  return true;
}

}  // namespace

bool has_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {
  return transpose_of(rows, columns, row_stride, column_stride).has_value();
}

DType blas_dtype(const Device& device, DType dtype) {
  const bool lacks_it = is_float8(dtype) || (dtype == DType::BFloat16 && device.major() < 8);
  return lacks_it ? DType::Float32 : dtype;
}

void blas_multiply(Device& device, const GemmArgs& product) {
  Handle& own = handle_for(device);
  auto* const stream = device.stream();
  const std::lock_guard lock(own.mutex);
  check_blas(cublasSetStream(own.handle, stream), "cublasSetStream");
  product.factors == DType::Float64 ? multiply<double>(own.handle, product)
                                    : multiply<float>(own.handle, product);
}

bool blas_multiply_with_bias(Device& device, const GemmArgs& product, const void* bias) {
  if (product.batches != 1 || product.factors != product.result ||
      std::max({product.m, product.n, product.k}) > INT32_MAX) {
    return false;
  }
  // A cuBLAS handle holds a cuBLASLt handle and may be passed as one, from any thread.
  auto* const handle = reinterpret_cast<cublasLtHandle_t>(handle_for(device).handle);
  return product.factors == DType::Float64
             ? multiply_with_bias<double>(handle, device, product, bias)
             : multiply_with_bias<float>(handle, device, product, bias);
}

}  // namespace gs::cuda
