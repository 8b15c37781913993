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

template <class T, class Functor>
constexpr StageLoop loop_of() {
  if constexpr (std::same_as<Functor, nest::NoFunctor>) {
    return nullptr;
  } else {
    return block_loop<T, Functor, true, NestCursor<T, Functor>>;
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
