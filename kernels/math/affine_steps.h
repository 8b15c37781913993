// Steps of the linear recurrence `state = factor * state + term`, in a form that can be composed.
// That lets a GPU scan the parts of one line side by side.
#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/tensor/element.h"

namespace gs::math {

// A product as `fraction * 2 ** exponent`. The product of a part of a line may overflow where no
// running product does: in [1e-300, 1e300, 1e300], that of the last two elements.
struct WideProduct {
  GS_HOST_DEVICE static WideProduct of(double value, int64_t exponent = 0) {
    int own = 0;
    const double fraction = std::isfinite(value) ? std::frexp(value, &own) : value;
    return {fraction, exponent + own};
  }
  GS_HOST_DEVICE WideProduct operator*(const WideProduct& other) const {
    return of(fraction * other.fraction, exponent + other.exponent);
  }
  GS_HOST_DEVICE double value() const {
    constexpr int64_t kBeyond = 4096;  // Any larger exponent gives the same infinity or zero.
    return std::ldexp(fraction, static_cast<int>(exponent > kBeyond    ? kBeyond
                                                 : exponent < -kBeyond ? -kBeyond
                                                                       : exponent));
  }

  double fraction = 1;
  int64_t exponent = 0;
};

// Any number of consecutive steps, as one.
struct AffineSteps {
  GS_HOST_DEVICE static AffineSteps of(double factor, double term) {
    return {WideProduct::of(factor), term};
  }
  // Returns the state after the steps.
  GS_HOST_DEVICE double operator()(double state) const {
    return (factor * WideProduct::of(state)).value() + term;
  }
  // A term of zero is no state, so an infinite factor must not make a NaN of it.
  GS_HOST_DEVICE AffineSteps then(const AffineSteps& next) const {
    return {factor * next.factor, term == 0 ? next.term : next(term)};
  }

  WideProduct factor;
  double term = 0;
};

}  // namespace gs::math
