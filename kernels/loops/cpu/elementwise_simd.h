// The CPU skeleton of an elementwise kernel: one contiguous loop around a generated functor.
#pragma once

#include <array>

#include "kernels/loops/cpu/elementwise.h"
#include "kernels/math/simd/erf.h"
#include "kernels/math/simd/exp.h"
#include "kernels/math/simd/log.h"

namespace gs::cpu {

// The `io` argument of a functor, through which it loads the inputs and stores the results at one
// position. Every device gives its functors this interface.
template <class T, class Functor>
struct Cursor {
  using Value = typename Lanes<T>::Value;

  static Value constant(auto number) { return Value(static_cast<T>(number)); }
  Value load(size_t input) const { return Lanes<T>::load(inputs[input] + (at & advance[input])); }
  bool wants(size_t result) const { return outputs[result] != nullptr; }
  void store(size_t result, Value value) const { Lanes<T>::store(outputs[result] + at, value); }

  std::array<const T*, Functor::kInputs> inputs;
  std::array<int64_t, Functor::kInputs> advance;
  std::array<T*, Functor::kResults> outputs;
  int64_t at;
};

// Applies the functor to `count` contiguous elements, one vector at a time.
template <class T, class Functor, bool Prefetches = false>
[[gnu::flatten]] void block_loop(const LoopOperands& operands, int64_t count) {
  Cursor<T, Functor> cursor{};
#pragma GCC unroll 32
  for (size_t i = 0; i < Functor::kInputs; ++i) {
    cursor.inputs[i] = reinterpret_cast<const T*>(operands.inputs[i]);
    cursor.advance[i] = operands.advance[i];
  }
#pragma GCC unroll 32
  for (size_t i = 0; i < Functor::kResults; ++i) {
    cursor.outputs[i] = reinterpret_cast<T*>(operands.outputs[i]);
  }
  const T* const prefetch = reinterpret_cast<const T*>(operands.prefetch);
  for (; cursor.at < count; cursor.at += Lanes<T>::kCount) {
    if (Prefetches && prefetch != nullptr) __builtin_prefetch(prefetch + cursor.at, 0, 2);
    Functor::apply(cursor);
  }
}

// The kernel that generated code registers for an elementwise functor.
template <class Functor>
void elementwise(const ElementwiseTask& task) {
  const auto run = [&]<class T>(T) {
    run_blocks(task, {block_loop<T, Functor>, Lanes<T>::kCount});
  };
  if constexpr (Functor::kIntegers) {
    if (task.compute == DType::Int64) return run(int64_t{});
  }
  if constexpr (Functor::kFloats) visit_float_compute(task.compute, run);
}

}  // namespace gs::cpu
