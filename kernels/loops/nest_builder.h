// Describes an elementwise or rowwise task as a loop nest. Such a task needs one if an output is
// broadcast, since a nest can sum it as it goes. That is the gradient of an input that is shared.
#pragma once

#include <vector>

#include "kernels/math/nest_schedule.h"
#include "runtime/dispatch/nest.h"

namespace gs {

class NestBuilder {
 public:
  // Makes the whole nest, which has one `Map` stage.
  explicit NestBuilder(const ElementwiseTask& task);
  // Starts a nest with the slots of a row schedule, whose steps the caller then adds in order.
  NestBuilder(const RowwiseTask& task, size_t slots, uint64_t per_row);

  void add_map(bool per_row, std::span<const uint8_t> reads, std::span<const uint8_t> writes);
  void add_reduction(nest::Combine combine, uint8_t from, uint8_t to);

  NestTask task() const { return {compute_, place_, &loops_, inputs_, outputs_, op_}; }
  nest::Schedule schedule() const { return {slots_, stages_, whole_}; }

 private:
  static constexpr uint32_t kRows = 1;
  static constexpr uint32_t kElements = 3;

  NestBuilder(DType compute, LoopShape loops, std::span<const Source> inputs,
              std::span<const Array* const> outputs);

  DType compute_;
  Place place_;
  const char* op_ = "a gradient";
  LoopShape loops_;
  std::vector<NestSource> inputs_;
  ArrayList outputs_;
  std::vector<nest::Slot> slots_;
  std::vector<nest::Stage> stages_;
  std::vector<std::vector<nest::Read>> reads_;
  std::vector<std::vector<nest::Write>> writes_;
  uint32_t whole_ = 0;
};

}  // namespace gs
