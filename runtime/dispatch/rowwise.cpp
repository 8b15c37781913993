#include "runtime/dispatch/rowwise.h"

#include <algorithm>

#include "runtime/base/message.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/memory_order.h"

namespace gs {
namespace {

// The permutation of the axes that puts those of a row last. Within the row, and within the rest,
// they follow the memory of `model`.
Dims order_of(const RowShape& rows, const Array* model) {
  const Dims stored = model != nullptr ? memory_order(model->geometry()) : Dims();
  Dims order;
  for (const bool in_row : {false, true}) {
    for (int64_t i = 0; i < std::ssize(rows.whole()); ++i) {
      const int64_t axis = stored.empty() ? i : stored[i];
      if (rows.axes()[axis] == in_row) order.push_back(axis);
    }
  }
  return order;
}

RowShape arranged(const RowShape& rows, const Dims& order) {
  Dims shape;
  AxisSet axes;
  for (const int64_t axis : order) {
    axes[shape.size()] = rows.axes()[axis];
    shape.push_back(rows.whole()[axis]);
  }
  return {shape, axes};
}

}  // namespace

RowShape::RowShape(const Dims& shape, AxisSet axes) : shape_(shape), axes_(axes) {
  for (size_t axis = 0; axis < shape.size(); ++axis) (axes[axis] ? length_ : count_) *= shape[axis];
}

Dims RowShape::keeping(AxisSet axes) const {
  Dims shape = shape_;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!axes[axis]) shape[axis] = 1;
  }
  return shape;
}

bool RowShape::spans(const Dims& shape, AxisSet axes) const {
  const size_t lead = shape_.size() - shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[lead + axis] && shape[axis] != 1) return true;
  }
  return false;
}

int64_t rows_per_sum(const RowShape& rows, Place place) {
  if (!place.is_cpu()) return std::clamp<int64_t>(rows.count() / 1024, 1, 64);
  return std::max<int64_t>(kTaskElements / std::max<int64_t>(rows.length(), 1), 32);
}

void launch_rowwise(const RowwiseKernel& kernel, Place place, const RowwiseTask& task) {
  const auto is_empty = [](const Array* each) { return each == nullptr || each->numel() == 0; };
  if (std::all_of(task.outputs.begin(), task.outputs.end(), is_empty)) return;
  auto* const function = kernel.on(place);
  // A partial sum is contiguous, so its axes cannot be reordered.
  const Array* const model =
      task.summed == 0 ? gradient_model(task.inputs, task.rows->whole()) : nullptr;
  const Dims order = order_of(*task.rows, model);
  const int64_t elements = place.is_cpu() ? task.rows->count() * task.rows->length() : 0;
  if (elements < kUnlockElements && std::is_sorted(order.begin(), order.end())) {
    return function(task);
  }

  // Other threads may change or drop the tensors meanwhile, so the kernel gets arrays of its own.
  SmallVector<Array, kMaxSources + kMaxResults> held;
  const auto hold = [&](const Array& array) -> const Array& {
    return held.emplace_back(permuted(array, order));
  };
  SmallVector<Source, kMaxSources> inputs;
  SmallVector<const Array*, kMaxResults> outputs;
  for (const Source& input : task.inputs) {
    inputs.push_back(input.array != nullptr ? Source(hold(*input.array)) : input);
  }
  for (const Array* output : task.outputs) {
    const bool is_sum = (task.summed >> outputs.size() & 1) != 0;
    outputs.push_back(output == nullptr ? nullptr
                      : is_sum          ? &held.emplace_back(*output)
                                        : &hold(*output));
  }
  const RowShape rows = arranged(*task.rows, order);
  const InterpreterUnlock unlock(elements);
  function({task.compute, &rows, std::span(inputs.data(), inputs.size()),
            std::span(outputs.data(), outputs.size()), task.summed, task.rows_per_sum, task.sums});
}

Rowwise::Rowwise(const OpInfo& op, std::initializer_list<Operand> operands,
                 const std::optional<Ints>& axes)
    : promoted_(op, operands),
      rows_(promoted_.shape(), normalize_axes(axes, promoted_.shape().size())) {
  // No array need have this shape, so nothing else would find that its size overflows.
  if (operands.size() > 1) checked_numel(promoted_.shape());
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands.begin()[i];
    if (operand.is_tensor() && rows_.varies_along_row(operand.tensor().shape()))
      varying_ |= 1U << i;
  }
}

Dims Rowwise::shape(uint32_t operands) const {
  if ((operands & varying_) != 0) return rows_.whole();
  // A result that reads an operand directly is computed at each element, so it needs a row that has
  // some.
  if (operands != 0 && rows_.length() == 0 && rows_.count() != 0) {
    fail<ValueError>(
        "the rows of shape {} are empty, so an input with one value for each row is "
        "broadcast to nothing",
        rows_.whole());
  }
  return rows_.per_row();
}

void Rowwise::run(const RowwiseKernel& kernel, std::initializer_list<Source> inputs,
                  std::initializer_list<const Array*> outputs) const {
  launch_rowwise(kernel, promoted_.place(), {compute_dtype(dtype()), &rows_, inputs, outputs});
}

void Rowwise::run_in_place(const RowwiseKernel& kernel, std::initializer_list<Source> inputs,
                           std::initializer_list<const Array*> outputs) const {
  SmallVector<Array, kMaxSources> copies;
  SmallVector<Source, kMaxSources> safe;
  for (const Source& input : inputs) {
    const auto clashes = [&](const Array* output) {
      const bool in_step = input.array->is_same_as(*output) && outputs.size() == 1 &&
                           output->shape() == rows_.whole();
      return !in_step && input.array->may_overlap(*output);
    };
    const bool copy =
        input.array != nullptr && std::any_of(outputs.begin(), outputs.end(), clashes);
    safe.push_back(copy ? Source(copies.emplace_back(clone(*input.array))) : input);
  }
  launch_rowwise(kernel, promoted_.place(),
                 {compute_dtype(dtype()), &rows_, {safe.data(), safe.size()}, outputs});
}

}  // namespace gs
