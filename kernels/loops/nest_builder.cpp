#include "kernels/loops/nest_builder.h"

#include <numeric>

namespace gs {

NestBuilder::NestBuilder(DType compute, LoopShape loops, std::span<const Source> inputs,
                         std::span<const Array* const> outputs)
    : compute_(compute), loops_(std::move(loops)), inputs_(inputs.begin(), inputs.end()) {
  for (const Array* output : outputs) {
    outputs_.push_back(output != nullptr ? *output : Array());
    if (output != nullptr) place_ = output->place();
  }
}

NestBuilder::NestBuilder(const ElementwiseTask& task)
    : NestBuilder(task.compute, {*task.shape, Dims(task.shape->size(), 0)}, task.inputs,
                  task.outputs) {
  std::vector<uint8_t> numbers(inputs_.size() + outputs_.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  slots_.resize(numbers.size());
  add_map(false, std::span(numbers).first(inputs_.size()),
          std::span(numbers).last(outputs_.size()));
}

NestBuilder::NestBuilder(const RowwiseTask& task, size_t slots, uint64_t per_row)
    : NestBuilder(task.compute, loops_of(*task.rows), task.inputs, task.outputs) {
  for (size_t slot = 0; slot < slots; ++slot) {
    slots_.push_back({(per_row >> slot & 1) != 0 ? kRows : kElements, false});
  }
}

void NestBuilder::add_map(bool per_row, std::span<const uint8_t> reads,
                          std::span<const uint8_t> writes) {
  auto& own_reads = reads_.emplace_back();
  auto& own_writes = writes_.emplace_back();
  for (const uint8_t slot : reads) own_reads.push_back({slot});
  for (const uint8_t slot : writes) {
    const bool is_result = slot < inputs_.size() + outputs_.size();
    own_writes.push_back({slot, is_result ? nest::Combine::Sum : nest::Combine::Assign});
  }
  stages_.push_back({nest::Stage::Kind::Map, per_row ? kRows : kElements, own_reads, own_writes});
}

void NestBuilder::add_reduction(nest::Combine combine, uint8_t from, uint8_t to) {
  stages_.push_back({nest::Stage::Kind::Copy, kElements, reads_.emplace_back(1, nest::Read{from}),
                     writes_.emplace_back(1, nest::Write{to, combine})});
  whole_ = kElements & ~kRows;
}

}  // namespace gs
