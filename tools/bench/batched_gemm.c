// Batched matrix products as loops over OpenBLAS's plain ones, to be preloaded ahead of OpenBLAS.
//
// PyTorch's `bmm` calls MKL's `cblas_?gemm_batch`, which a preloaded OpenBLAS also takes over. For
// small matrices, OpenBLAS 0.3.34's version jumps to an invalid address.

void cblas_sgemm(int, int, int, int, int, int, float, const float*, int, const float*, int, float,
                 float*, int);
void cblas_dgemm(int, int, int, int, int, int, double, const double*, int, const double*, int,
                 double, double*, int);

// Inside a parallel region, OpenBLAS's OpenMP build runs each product on one thread.
#define DEFINE_BATCH(gemm, T)                                                                      \
  void gemm##_batch(int order, const int* trans_a, const int* trans_b, const int* m, const int* n, \
                    const int* k, const T* alpha, const T** a, const int* lda, const T** b,        \
                    const int* ldb, const T* beta, T** c, const int* ldc, int groups,              \
                    const int* sizes) {                                                            \
    for (int g = 0, first = 0; g < groups; first += sizes[g++]) {                                  \
      _Pragma("omp parallel for if (sizes[g] > 1)")                                                \
      for (int i = first; i < first + sizes[g]; ++i) {                                             \
        gemm(order, trans_a[g], trans_b[g], m[g], n[g], k[g], alpha[g], a[i], lda[g], b[i],        \
             ldb[g], beta[g], c[i], ldc[g]);                                                       \
      }                                                                                            \
    }                                                                                              \
  }

DEFINE_BATCH(cblas_sgemm, float)
DEFINE_BATCH(cblas_dgemm, double)
