// The CPU skeleton of a rowwise kernel. At compile time it turns a generated schedule into a table
// of steps, in which each functor is one contiguous loop.
#pragma once

#include <algorithm>

#include "kernels/loops/cpu/elementwise_simd.h"
#include "kernels/loops/cpu/rowwise.h"
#include "kernels/math/row_schedule.h"

namespace gs::cpu {
namespace detail {

template <size_t... Numbers>
inline constexpr std::array<uint8_t, sizeof...(Numbers)> kSlots{Numbers...};
template <size_t... Numbers>
inline constexpr uint64_t kBits = (uint64_t{0} | ... | (uint64_t{1} << Numbers));

template <class T>
constexpr RowStep step_of(RowStep::Kind /*kind*/, rowwise::Skip /*step*/) {
  return {RowStep::Kind::Skip};
}

template <class T, class Functor, size_t... Reads, size_t... Writes>
constexpr RowStep step_of(
    RowStep::Kind kind,
    rowwise::Map<Functor, rowwise::Slots<Reads...>, rowwise::Slots<Writes...>> /*step*/) {
  return {kind,
          kSlots<Reads...>,
          kSlots<Writes...>,
          kBits<Reads...>,
          kBits<Writes...>,
          block_loop<T, Functor, true>};
}

template <class Op, size_t From, size_t To>
constexpr RowStep step_of(rowwise::Reduce<Op, From, To> /*step*/) {
  using Kind = RowStep::Kind;
  const Kind kind = std::same_as<Op, Sum>   ? Kind::Sum
                    : std::same_as<Op, Max> ? Kind::Max
                                            : Kind::Min;
  return {kind, kSlots<From>, kSlots<To>, kBits<From>, kBits<To>};
}

template <class T, class OfRow, class OfElements, class... Reductions>
constexpr auto steps_of(rowwise::Sweep<OfRow, OfElements, Reductions...> /*sweep*/) {
  return std::array{step_of<T>(RowStep::Kind::Rows, OfRow()),
                    step_of<T>(RowStep::Kind::Elements, OfElements()), step_of(Reductions())...};
}

template <class T, class... Each>
constexpr auto steps_of(rowwise::Sweeps<Each...> /*sweeps*/) {
  std::array<RowStep, (steps_of<T>(Each()).size() + ...)> steps{};
  auto next = steps.begin();
  const auto append = [&](const auto& more) { next = std::copy(more.begin(), more.end(), next); };
  (append(steps_of<T>(Each())), ...);
  return steps;
}

}  // namespace detail

// The kernel that generated code registers for a rowwise schedule.
template <class Schedule>
void by_rows(const RowwiseTask& task) {
  visit_float_compute(task.compute, [&]<class T>(T) {
    static constexpr auto kSteps = detail::steps_of<T>(typename Schedule::Sweeps());
    run_rows(task, {kSteps, Schedule::kPerRow, Lanes<T>::kCount});
  });
}

}  // namespace gs::cpu
