// The part of the recorder that traces or guards the sizes and numbers which the embedder reads.
#include <algorithm>

#include "runtime/program/arithmetic.h"
#include "runtime/program/builtins.h"
#include "runtime/program/tracing/recorder.h"

namespace gs::program {

std::vector<Number> Recorder::sizes_of(const Tensor& tensor) {
  std::vector<Number> sizes;
  for (const int64_t size : tensor.shape()) sizes.push_back({size});
  if (!known_slot(tensor) && !is_state(tensor)) return sizes;
  const TracedTensor& known = trace_tensor(tensor);
  if (std::find(known.shape.begin(), known.shape.end(), kAnySize) == known.shape.end()) {
    // The shape is guarded all the same, since a user's kernel may take a shape from values without
    // reporting it.
    guard_rank(tensor);
    return sizes;
  }
  if (known.sizes.empty()) {
    const std::vector<SlotValue> items = perform(builtins::sizes, {tensor});
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (known.shape[axis] == kAnySize) sizes[axis] = items[axis].number;
    }
    trace_tensor(tensor).sizes = sizes;
    trace_tensor(tensor).is_shape_guarded = true;
  }
  return known.sizes;
}

void Recorder::guard_rank(const Tensor& tensor) {
  if (!known_slot(tensor) && !is_state(tensor)) return;
  TracedTensor& known = trace_tensor(tensor);
  if (std::exchange(known.is_shape_guarded, true)) return;
  perform(builtins::expect_shape, {tensor, Ints(known.shape)});
}

void Recorder::guard_shape(const Tensor& tensor) {
  for (const Number& size : sizes_of(tensor)) guard(size);
}

void Recorder::guard(const Number& number) { compare(number, "is", {number.value}); }

void Recorder::guard_notes() {
  for (const TracedArgument& each : std::exchange(notes_, {})) guard(each.number);
}

bool Recorder::compare(const Number& left, std::string_view relation, const Number& right) {
  const bool outcome = program::compare(left.value, relation, right.value);
  const bool is_settled =
      left.slot == right.slot && (left.slot == kAbsent || left.value.kind() != Kind::Float);
  if (!is_settled && !finished_) {
    perform(builtins::expect, {left.value, relation, right.value, outcome},
            std::array<TracedArgument, 2>{{{"left", kWhole, left}, {"right", kWhole, right}}});
  }
  return outcome;
}

Number Recorder::calculate(const Number& left, std::string_view operation, const Number& right) {
  if ((left.slot == kAbsent && right.slot == kAbsent) || finished_) {
    return {program::calculate(left.value, operation, right.value)};
  }
  const std::array<TracedArgument, 2> notes{{{"left", kWhole, left}, {"right", kWhole, right}}};
  return perform(builtins::number, {left.value, operation, right.value}, notes)[0].number;
}

}  // namespace gs::program
