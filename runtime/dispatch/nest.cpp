#include "runtime/dispatch/nest.h"

#include <algorithm>

#include "runtime/base/message.h"
#include "runtime/dispatch/inner_call.h"
#include "runtime/tensor/copy.h"

namespace gs {

void launch_nest(const NestKernel& kernel, const NestTask& task) {
  auto* const function = kernel.on(task.place);
  const InterpreterUnlock unlock(task.place.is_cpu() ? numel_of(task.loops->sizes) : 0);
  function(task);
}

LoopShape loops_of(const RowShape& rows) {
  LoopShape loops{rows.whole()};
  for (size_t i = 0; i < loops.sizes.size(); ++i) loops.axis_of.push_back(rows.axes()[i] ? 1 : 0);
  return loops;
}

Nest::Nest(const OpInfo& op, LoopShape loops, DType dtype, Place place,
           std::initializer_list<Axes> draws)
    : op_(op.name), loops_(std::move(loops)), dtype_(dtype), place_(place) {
  for (const Axes axes : draws) {
    draws_.push_back(NestSource::random(axes, reserve_random(numel_of(loops_.along(axes)))));
  }
}

NestSource Nest::part(const Source& source, size_t tensor, size_t component) const {
  if (source.array == nullptr || loops_.patterns == nullptr) return source;
  return loops_.view(*source.array, tensor, component);
}

void Nest::check_per_row(const OpInfo& op, size_t argument, const Operand& operand) const {
  if (!operand.is_tensor() || broadcasts_to(operand.tensor().shape(), loops_.along(1))) return;
  fail<ValueError>(
      "{} gives one index for each row, so it needs size 1 along the row, as in {}; got shape {}",
      input_name(op, op.args[argument]), loops_.along(1), operand.tensor().shape());
}

void Nest::append_parts(const Array& array, size_t tensor, ArrayList& parts) const {
  if (loops_.patterns == nullptr) return parts.push_back(array);
  for (size_t i = 0; i < loops_.pattern(tensor).component_count(); ++i) {
    parts.push_back(array.defined() ? loops_.view(array, tensor, i) : Array());
  }
}

ArrayList Nest::parts_of(std::span<const Array* const> results) const {
  ArrayList parts;
  size_t tensor = loops_.patterns != nullptr ? loops_.patterns->inputs : 0;
  for (const Array* result : results) append_parts(*result, tensor++, parts);
  return parts;
}

void Nest::run(const NestKernel& kernel, std::initializer_list<NestSource> inputs,
               std::initializer_list<const Array*> outputs) const {
  launch_nest(kernel, task(inputs, parts_of(outputs)));
}

void Nest::run_in_place(const NestKernel& kernel, std::initializer_list<NestSource> inputs,
                        std::initializer_list<const Array*> outputs, Writes writes,
                        bool is_update) const {
  if (writes == Writes::MayFail && (!is_update || place_.is_cpu())) {
    ArrayList staged;
    SmallVector<const Array*, kMaxResults> pointers;
    for (const Array* output : outputs)
      staged.emplace_back(output->shape(), output->dtype(), place_);
    for (const Array& each : staged) pointers.push_back(&each);
    launch_nest(kernel, task(inputs, parts_of({pointers.data(), pointers.size()})));
    for (size_t i = 0; i < staged.size(); ++i) copy_array(staged[i], *outputs.begin()[i]);
    return;
  }
  const ArrayList targets = parts_of(outputs);
  std::vector<NestSource> safe(inputs);
  for (NestSource& input : safe) {
    const auto is_same = [&](const Array& target) {
      return input.array.is_same_as(target) && target.numel() == numel_of(loops_.sizes);
    };
    const auto overlaps = [&](const Array* output) { return input.array.may_overlap(*output); };
    if (std::any_of(outputs.begin(), outputs.end(), overlaps) &&
        (writes != Writes::InStep || std::none_of(targets.begin(), targets.end(), is_same))) {
      input.array = clone(input.array);
    }
  }
  NestTask in_place = task(safe, targets);
  in_place.in_place = writes == Writes::InStep;
  in_place.is_update = is_update;
  launch_nest(kernel, in_place);
}

}  // namespace gs
