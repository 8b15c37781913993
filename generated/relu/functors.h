// Generated from the op registry. Do not edit.
// Each device includes its own primitives first, and runs these functors in its own loop.
#pragma once

#include "kernels/math/scalar.h"

namespace gs::generated::op_relu {

struct Forward {
  static constexpr size_t kInputs = 1;
  static constexpr size_t kResults = 1;
  static constexpr uint32_t kBoolInputs = 0b0;
  static constexpr uint32_t kBoolResults = 0b0;
  static constexpr bool kFloats = true;
  static constexpr bool kIntegers = false;
  static constexpr uint32_t kNarrow = 0b0;
  static constexpr bool kIsShort = true;

  GS_HOST_DEVICE static void apply(const auto& io) {
    const auto x = io.load(0);
    io.store(0, math::maximum(x, io.constant(0)));
  }
};

struct Backward {
  static constexpr size_t kInputs = 2;
  static constexpr size_t kResults = 1;
  static constexpr uint32_t kBoolInputs = 0b0;
  static constexpr uint32_t kBoolResults = 0b0;
  static constexpr bool kFloats = true;
  static constexpr bool kIntegers = false;
  static constexpr uint32_t kNarrow = 0b0;
  static constexpr bool kIsShort = true;

  GS_HOST_DEVICE static void apply(const auto& io) {
    const auto grad = io.load(0);
    const auto out = io.load(1);
    const auto t1 = math::where(math::greater_than(out, io.constant(0)), grad, io.constant(0));
    io.store(0, t1);
  }
};

}  // namespace gs::generated::op_relu

