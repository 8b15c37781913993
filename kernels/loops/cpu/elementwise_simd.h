// The CPU skeleton of an elementwise kernel: one contiguous loop around a generated functor.
#pragma once

#include <array>

#include "kernels/loops/cpu/elementwise.h"
#include "kernels/math/simd/erf.h"
#include "kernels/math/simd/exp.h"
#include "kernels/math/simd/half.h"
#include "kernels/math/simd/log.h"
#include "kernels/math/simd/packed.h"
#include "kernels/math/simd/rare.h"

namespace gs::cpu {

// The `io` argument of a functor, through which it loads the inputs and stores the results at one
// position. Every device gives its functors this interface.
template <class T, class Functor>
struct Cursor {
  using Value = typename Lanes<T>::Value;

  static Value constant(auto number) {
    return Value(static_cast<std::conditional_t<std::same_as<T, bool>, int8_t, T>>(
        static_cast<std::conditional_t<std::integral<T>, int64_t, T>>(number)));
  }
  Value load(size_t input) const { return Lanes<T>::load(inputs[input] + (at & advance[input])); }
  bool wants(size_t result) const { return outputs[result] != nullptr; }
  void store(size_t result, Value value) const { Lanes<T>::store(outputs[result] + at, value); }

  [[gnu::always_inline]] void point_to(const LoopOperands& operands) {
#pragma GCC unroll 32
    for (size_t i = 0; i < Functor::kInputs; ++i) {
      inputs[i] = reinterpret_cast<const T*>(operands.inputs[i]);
      advance[i] = operands.advance[i];
    }
#pragma GCC unroll 32
    for (size_t i = 0; i < Functor::kResults; ++i) {
      outputs[i] = reinterpret_cast<T*>(operands.outputs[i]);
    }
  }

  std::array<const T*, Functor::kInputs> inputs;
  std::array<int64_t, Functor::kInputs> advance;
  std::array<T*, Functor::kResults> outputs;
  int64_t at;
};

// Applies the functor to `count` contiguous elements, one vector at a time.
template <class T, class Functor, bool Prefetches = false>
[[gnu::flatten]] void block_loop(const LoopOperands& operands, int64_t count) {
  Cursor<T, Functor> cursor{};
  cursor.point_to(operands);
  const T* const prefetch = reinterpret_cast<const T*>(operands.prefetch);
  for (; cursor.at < count; cursor.at += Lanes<T>::kCount) {
    if (Prefetches && prefetch != nullptr) __builtin_prefetch(prefetch + cursor.at, 0, 2);
    Functor::apply(cursor);
  }
}

// The `io` for the even or the odd elements of vectors of bfloat16. The even results wait in
// `evens`, and are stored with the odd ones.
template <class Functor, bool Odd>
struct HalfCursor {
  using Value = math::Batch<float>;

  static Value constant(auto number) { return Value(static_cast<float>(number)); }
  Value load(size_t input) const {
    const auto pairs = std::bit_cast<math::Pairs>(whole.load(input));
    return std::bit_cast<Value>(Odd ? pairs & masks[input] : pairs << shifts[input]);
  }
  bool wants(size_t result) const { return whole.wants(result); }
  void store(size_t result, Value value) const {
    const math::Pairs rounded = math::rounded_to_bfloat16(value);
    if (!Odd) return void(evens[result] = rounded >> 16);
    whole.store(result, std::bit_cast<Value>((rounded & math::kUpperHalf) | evens[result]));
  }

  const Cursor<float, Functor>& whole;
  // A number stays a float32, so it is neither shifted nor masked.
  const math::Pairs* shifts;
  const math::Pairs* masks;
  math::Pairs* evens;
};

// `block_loop` for bfloat16, which it converts in registers.
template <class Functor>
[[gnu::flatten]] void bfloat16_loop(const LoopOperands& operands, int64_t count) {
  Cursor<float, Functor> cursor{};
  cursor.point_to(operands);
  // NOLINTBEGIN(*-avoid-c-arrays): a template argument would lose the attribute.
  math::Pairs shifts[Functor::kInputs + 1];
  math::Pairs masks[Functor::kInputs + 1];
  math::Pairs evens[Functor::kResults]{};
  // NOLINTEND(*-avoid-c-arrays)
#pragma GCC unroll 32
  for (size_t i = 0; i < Functor::kInputs; ++i) {
    const bool is_number = (operands.numbers >> i & 1) != 0;
    shifts[i] = math::Pairs{} + (is_number ? 0 : 16);
    masks[i] = math::Pairs{} + (is_number ? UINT32_MAX : math::kUpperHalf);
  }
  for (; cursor.at < count / 2; cursor.at += Lanes<float>::kCount) {
    Functor::apply(HalfCursor<Functor, false>{cursor, shifts, masks, evens});
    Functor::apply(HalfCursor<Functor, true>{cursor, shifts, masks, evens});
  }
}

namespace detail {

// The loops on dtypes narrower than the compute type are left out of x86's baseline module. Few
// machines run it, and it would take longer to build.
#if defined(__x86_64__) && !defined(__AVX2__)
inline constexpr bool kHasNarrowLoops = false;
#else
inline constexpr bool kHasNarrowLoops = true;
#endif

template <class Functor, class T, DType Stored>
constexpr BlockLoop narrow_loop() {
  if constexpr (kHasNarrowLoops && (Functor::kNarrow >> static_cast<int>(Stored) & 1) != 0) {
    return {block_loop<T, Functor>, Lanes<T>::kCount, Stored};
  } else {
    return {};
  }
}

template <class Functor>
void run_on_integers(const ElementwiseTask& task) {
  static constexpr std::array<BlockLoop, 6> kLoops{
      narrow_loop<Functor, bool, DType::Bool>(),
      narrow_loop<Functor, int8_t, DType::Int8>(),
      narrow_loop<Functor, uint8_t, DType::UInt8>(),
      narrow_loop<Functor, int16_t, DType::Int16>(),
      narrow_loop<Functor, int32_t, DType::Int32>(),
      {block_loop<int64_t, Functor>, Lanes<int64_t>::kCount, DType::Int64}};
  run_blocks(task, narrowest_loop(task, kLoops, Functor::kBoolResults));
}

}  // namespace detail

// The kernel that generated code registers for an elementwise functor.
template <class Functor>
void elementwise(const ElementwiseTask& task) {
  if constexpr (Functor::kIntegers) {
    if (task.compute == DType::Int64) return detail::run_on_integers<Functor>(task);
  }
  if constexpr (Functor::kFloats) {
    // Beside more work than a short functor's, a separate pass of conversions costs little.
    if constexpr (detail::kHasNarrowLoops && Functor::kIsShort) {
      if (is_all_bfloat16(task, Functor::kBoolResults)) {
        return run_blocks(task,
                          {bfloat16_loop<Functor>, 2 * Lanes<float>::kCount, DType::BFloat16});
      }
    }
    visit_float_compute(task.compute, [&]<class T>(T) {
      run_blocks(task, {block_loop<T, Functor>, Lanes<T>::kCount, task.compute});
    });
  }
}

}  // namespace gs::cpu
