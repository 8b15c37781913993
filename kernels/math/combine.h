// The binary operations of reductions, each with its identity element.
//
// They call the primitives by qualified name, so they see only the overloads that are declared
// before this header. Code that reduces SIMD batches must include simd/batch.h first.
#pragma once

#include <limits>

#include "kernels/math/scalar.h"

namespace gs {

struct Sum {
  template <class T>
  static constexpr T kIdentity = 0;
  GS_HOST_DEVICE static auto combine(auto a, auto b) { return math::add(a, b); }
};

struct Prod {
  template <class T>
  static constexpr T kIdentity = 1;
  GS_HOST_DEVICE static auto combine(auto a, auto b) { return math::multiply(a, b); }
};

struct Max {
  template <class T>
  static constexpr T kIdentity = std::integral<T> ? std::numeric_limits<T>::lowest()
                                                  : -std::numeric_limits<T>::infinity();
  GS_HOST_DEVICE static auto combine(auto a, auto b) { return math::maximum(a, b); }
};

struct Min {
  template <class T>
  static constexpr T kIdentity = std::integral<T> ? std::numeric_limits<T>::max()
                                                  : std::numeric_limits<T>::infinity();
  GS_HOST_DEVICE static auto combine(auto a, auto b) { return math::minimum(a, b); }
};

}  // namespace gs
