// `erf` on batches. xsimd's version is several times slower in float32, and inexact in float64.
#pragma once

#include "kernels/math/simd/rare.h"

namespace gs::math {
namespace detail {

// Evaluates a polynomial by Horner's rule. The coefficients start with the constant term.
inline Batch<float> polynomial(Batch<float> x, float first, auto... others) {
  if constexpr (sizeof...(others) == 0) {
    return Batch<float>(first);
  } else {
    return multiply_add(polynomial(x, others...), x, Batch<float>(first));
  }
}

}  // namespace detail

// In float32, two minimax polynomials give the result within 2 ulp. One fits erf(x) / x - 1 for |x|
// < 1. The other fits the fourth root of erfc(|x|) from 1 to 4, beyond which erf rounds to 1.
template <class T>
inline Batch<T> erf(Batch<T> x) {
  if constexpr (std::same_as<T, float>) {
    const Batch<T> size = abs(x);
    const Batch<T> one(1.0F);
    const Batch<T> limit(4.0F);
    const Batch<T> near = detail::polynomial(x * x, 0.128379121F, -0.37612325F, 0.112801798F,
                                             -0.0267113F, 0.00491753593F, -0.000563135371F);
    const Batch<T> root = detail::polynomial(
        where(limit < size, limit, size) - one, 0.629769564F, -0.415488213F, 0.00436466141F,
        0.0505907647F, -0.00316804904F, -0.0062369667F, 0.00185198581F, -0.000161690696F);
    const Batch<T> squared = root * root;
    const Batch<T> far = multiply_add(neg(squared), squared, one);
    return where(size < one, multiply_add(near, size, size), far) | (x ^ size);
  } else {
    return detail::from_libmvec<detail::Unary<T>(erf<T>)>("erf", x);
  }
}

}  // namespace gs::math
