// What the stand-ins of cuBLAS and cuDNN share: arithmetic on elements of any float dtype, and a
// count of their calls for the tests.
#pragma once

#include <bit>

#include "runtime/tensor/element.h"

namespace emulation {

// The floats at an address.
struct Floats {
  // With `as_tf32`, a float32 is rounded to 10 bits of fraction, as the tensor cores read it.
  double read(int64_t at, bool as_tf32 = false) const {
    if (as_tf32) {
      const auto bits = std::bit_cast<uint32_t>(static_cast<const float*>(data)[at]);
      return std::bit_cast<float>((bits + 0x1000U) & ~0x1FFFU);
    }
    return gs::visit_dtype(
        dtype, [&]<class T>(T) { return gs::convert<double>(static_cast<const T*>(data)[at]); });
  }
  void write(int64_t at, double value) const {
    gs::visit_dtype(dtype, [&]<class T>(T) {
      static_cast<T*>(const_cast<void*>(data))[at] = gs::convert<T>(value);
    });
  }

  const void* data;
  gs::DType dtype;
};

// Counts a call under a name such as "gemm bfloat16", which has the dtype of its factors.
void count_call(const char* function, gs::DType factors);

}  // namespace emulation
