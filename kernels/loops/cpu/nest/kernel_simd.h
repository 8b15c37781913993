// The CPU skeleton of a loop nest: one contiguous loop around the functor of each stage.
#pragma once

#include "kernels/loops/cpu/elementwise_simd.h"
#include "kernels/loops/cpu/nest/run.h"
#include "kernels/math/simd/integers.h"

namespace gs::cpu {

// The `io` argument of a stage's functor. Every device gives its nests this interface.
template <class T, class Functor>
struct NestCursor : Cursor<T, Functor> {
  using Integers = math::Integers<T>;

  static Integers integer(int64_t number) { return Integers::all(number); }
  Integers load_integer(size_t input) const {
    const int64_t at = this->at & this->advance[input];
    return Integers::load(reinterpret_cast<const int64_t*>(this->inputs[input]) + at);
  }
  void store_integer(size_t result, Integers value) const {
    value.store(reinterpret_cast<int64_t*>(this->outputs[result]) + this->at);
  }
  static math::Batch<T> to_value(Integers value) { return value.to_values(); }
  static Integers to_integer(math::Batch<T> value) { return Integers::from_values(value); }
  static Integers checked_index(Integers index, Integers size) {
    return math::checked_index(index, size);
  }
};

namespace detail {

// The empty statement hides the sum from GCC, which would otherwise add it up again for each
// vector.
template <class T>
T* start_of_row(auto* first_row, int64_t offset) {
  auto* start = reinterpret_cast<T*>(first_row + offset);
  asm("" : "+r"(start));
  return start;
}

// Applies the functor to the first `count` elements of each row, one vector at a time.
template <class T, class Functor>
[[gnu::flatten]] void rows_loop(const LoopOperands& given, int64_t count) {
  const auto& operands = static_cast<const RowsOperands&>(given);
  NestCursor<T, Functor> cursor{};
#pragma GCC unroll 32
  for (size_t i = 0; i != Functor::kInputs; ++i) cursor.advance[i] = operands.advance[i];
  for (int64_t row = 0; row < operands.rows; ++row) {
    const int64_t* step = operands.row_steps.data();
#pragma GCC unroll 32
    for (size_t i = 0; i != Functor::kInputs; ++i) {
      cursor.inputs[i] = start_of_row<const T>(operands.inputs[i], row * *step++);
    }
#pragma GCC unroll 32
    for (size_t i = 0; i < Functor::kResults; ++i) {
      cursor.outputs[i] = start_of_row<T>(operands.outputs[i], row * *step++);
    }
    const int64_t done = row * count * int64_t{sizeof(T)};
    const T* const first = start_of_row<const T>(operands.ahead[0], done);
    const T* const second = start_of_row<const T>(operands.ahead[1], done);
    for (cursor.at = 0; cursor.at < count; cursor.at += Lanes<T>::kCount) {
      if (operands.ahead[0] != nullptr) __builtin_prefetch(first + cursor.at, 0, 2);
      if (operands.ahead[1] != nullptr) __builtin_prefetch(second + cursor.at, 0, 2);
      Functor::apply(cursor);
    }
  }
}

template <class T, class Functor>
constexpr StageLoop loop_of() {
  if constexpr (std::same_as<Functor, nest::NoFunctor>) {
    return {};
  } else {
    return {rows_loop<T, Functor>, true};
  }
}

template <class T, class... Each>
constexpr std::array<StageLoop, sizeof...(Each)> loops_of(nest::Functors<Each...> /*functors*/) {
  return {loop_of<T, Each>()...};
}

}  // namespace detail

// The kernel that generated code registers for a nest schedule.
template <class Nest>
void as_nest(const NestTask& task) {
  visit_float_compute(task.compute, [&]<class T>(T) {
    static constexpr auto kLoops = detail::loops_of<T>(typename Nest::Functors());
    run_nest(task, Nest::kSchedule, kLoops);
  });
}

}  // namespace gs::cpu
