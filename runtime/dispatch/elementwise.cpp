#include "runtime/dispatch/elementwise.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/message.h"
#include "runtime/dispatch/inner_call.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/memory_order.h"

namespace gs {
namespace {

constexpr int64_t kLeastReordered = 256;

const ArgInfo& operand_info(const OpInfo& op, size_t position) {
  return *std::find_if(op.args.begin(), op.args.end(), [&](const ArgInfo& arg) {
    return (arg.type == ArgType::Tensor || arg.type == ArgType::Scalar) && position-- == 0;
  });
}

void check_absent(const OpInfo& op, size_t position) {
  const ArgInfo& arg = operand_info(op, position);
  if (!arg.optional) fail<TypeError>("'{}' must be a tensor or a number, got None", arg.name);
}

void check_condition(const OpInfo& op, size_t position, const Operand& operand) {
  const DType dtype =
      operand.is_tensor() ? operand.tensor().dtype() : default_dtype(operand.scalar().kind());
  if (dtype == DType::Bool && (op.integers >> position & 1) == 0) return;
  const ArgInfo& arg = operand_info(op, position);
  if (operand.is_tensor() ? arg.dtypes.contains(dtype)
                          : (op.integers >> position & 1) != 0 && kind_of(dtype) == Kind::Integer) {
    return;
  }
  fail<TypeError>("{} is {}, but must be {}{}", input_name(op, arg), dtype,
                  arg.dtypes.contains(DType::Bool) ? "" : "one of: ", arg.dtypes);
}

[[noreturn]] void fail_dtype(const OpInfo& op, std::span<const Operand> operands, DType dtype) {
  std::string received;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].defined() || (op.conditions >> i & 1) != 0) continue;
    received += message("{}{}={}", received.empty() ? "" : ", ", operand_info(op, i).name,
                        Value(operands[i]));
  }
  if (received.empty()) fail<TypeError>("needs an input that is neither None nor a mask");
  fail<TypeError>("cannot compute in {} (got {}); it takes: {}", dtype, received, op.dtypes);
}

// Whether an operand of this kind is cast to the first operand's dtype instead of promoting it. A
// float is never cast to bool this way, since kernels would truncate it first.
bool is_cast_to_first(const OpInfo& op, std::span<const Operand> operands, Kind kind) {
  return op.keeps_first_dtype && operands[0].is_tensor() && (op.conditions & 1) == 0 &&
         (kind != Kind::Float || operands[0].tensor().dtype() != DType::Bool);
}

// Rounds a number to a narrow float, so that `x == 0.1` finds what `x[i] = 0.1` stored. A number
// that is out of range stays as it is.
Scalar rounded_to(DType dtype, Scalar number) {
  return visit_dtype(dtype, [&]<class T>(T) -> Scalar {
    if constexpr (Narrow<T>) {
      if (std::abs(number.real()) <= T{T::kLargest}.widen())
        return convert<T>(number.real()).widen();
    }
    return number;
  });
}

// Returns the first operand that has its own order, unless any such operand is row-major.
[[gnu::noinline]] const Array* find_model(std::span<const Operand> operands, const Dims& shape) {
  const Array* model = nullptr;
  for (const Operand& operand : operands) {
    if (!operand.is_tensor() || !has_own_order(operand.tensor().array(), shape)) continue;
    if (memory_order(operand.tensor().array().geometry()).empty()) return nullptr;
    if (model == nullptr) model = &operand.tensor().array();
  }
  return model;
}

}  // namespace

Tensor allocate_like(const Array& model, const Dims& shape, DType dtype, Place place) {
  if (model.shape() != shape) return Tensor::allocate(shape, dtype, place);
  return Tensor(allocate_in_order(shape, dtype, place, memory_order(model.geometry())));
}

const Array* gradient_model(std::span<const Source> inputs, const Dims& shape) {
  const auto is_strided = [](const Source& each) {
    return each.array != nullptr && !each.array->is_contiguous();
  };
  if (std::none_of(inputs.begin(), inputs.end(), is_strided)) return nullptr;
  for (size_t i = inputs.size(); i-- > 0;) {
    const Array* const array = inputs[i].array;
    if (array != nullptr && has_own_order(*array, shape)) return array;
  }
  return nullptr;
}

void launch_elementwise(const ElementwiseKernel& kernel, Place place, const ElementwiseTask& task) {
  if (task.numel == 0) return;
  auto* const function = kernel.on(place);
  const Array* const first = task.outputs[0] != nullptr ? task.outputs[0] : task.outputs.back();
  const bool reorders = first != nullptr && !first->is_contiguous() &&
                        first->shape() == *task.shape && task.numel >= kLeastReordered;
  if (!reorders && (task.numel < kUnlockElements || !place.is_cpu())) return function(task);

  // Other threads may change or drop the tensors meanwhile, so the kernel gets arrays of its own.
  // Their axes are in the result's order in memory.
  const Dims order = reorders ? memory_order(first->geometry()) : Dims();
  SmallVector<Array, kMaxSources + kMaxResults> held;
  const auto hold = [&](const Array& array) { return &held.emplace_back(permuted(array, order)); };
  SmallVector<Source, kMaxSources> inputs;
  SmallVector<const Array*, kMaxResults> outputs;
  for (const Source& input : task.inputs) {
    inputs.push_back(input.array != nullptr ? Source(*hold(*input.array)) : input);
  }
  for (const Array* output : task.outputs) outputs.push_back(output ? hold(*output) : nullptr);
  const Dims shape = permuted(*task.shape, order);
  const InterpreterUnlock unlock(place.is_cpu() ? task.numel : 0);
  function({task.compute, &shape, task.numel, std::span(inputs.data(), inputs.size()),
            std::span(outputs.data(), outputs.size()), task.op, task.is_update, task.sums});
}

Elementwise::Elementwise(const OpInfo& op, std::initializer_list<Operand> operands, bool broadcasts)
    : op_(op.name) {
  bool has_shape = false;
  bool has_dtype = false;
  bool are_contiguous = true;
  Kind number_kind = Kind::Bool;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands.begin()[i];
    if (!operand.defined()) {
      check_absent(op, i);
      continue;
    }
    if ((op.conditions >> i & 1) != 0) {
      check_condition(op, i, operand);
    } else if (!operand.is_tensor()) {
      number_kind = std::max(number_kind, operand.scalar().kind());
      if (number_kind == Kind::Integer) {
        least_number_ = std::min(least_number_, operand.scalar().integer());
        greatest_number_ = std::max(greatest_number_, operand.scalar().integer());
      }
    } else if (const DType dtype = operand.tensor().dtype(); !std::exchange(has_dtype, true)) {
      dtype_ = dtype;
    } else if (dtype != dtype_ && !is_cast_to_first(op, operands, kind_of(dtype))) {
      dtype_ = promote_types(dtype_, dtype);
    }
    if (!operand.is_tensor()) continue;
    const Tensor& tensor = operand.tensor();
    are_contiguous &= tensor.is_contiguous();
    if (!std::exchange(has_shape, true)) {
      shape_ = tensor.shape();
      place_ = tensor.place();
    } else {
      if (tensor.place() != place_) fail_mixed_places(place_, tensor.place());
      if (tensor.shape() != shape_ && broadcasts) shape_ = broadcast_shapes(shape_, tensor.shape());
    }
  }
  if (!has_shape) place_ = default_place();
  if (!are_contiguous && broadcasts) model_ = find_model(operands, shape_);
  if (!has_dtype && op.integers != 0) number_kind = Kind::Float;
  if (number_kind > kind_of(dtype_)) {
    if (is_cast_to_first(op, operands, number_kind)) {
      for (const Operand& each : operands) check_fits(each.scalar(), dtype_);
    } else {
      dtype_ = default_dtype(number_kind);
    }
  }
  if (!op.dtypes.contains(dtype_)) fail_dtype(op, operands, dtype_);
  if (op.computes_in_float && !is_float(dtype_)) dtype_ = default_dtype();
}

void Elementwise::launch(const ElementwiseKernel& kernel, std::span<const Source> inputs,
                         std::span<const Array* const> outputs, bool is_update) const {
  launch_elementwise(
      kernel, place_,
      {compute_dtype(dtype_), &shape_, outputs[0]->numel(), inputs, outputs, op_, is_update});
}

void Elementwise::run(const ElementwiseKernel& kernel, std::initializer_list<Source> inputs,
                      std::initializer_list<const Array*> outputs) const {
  const bool compares_narrow =
      (*outputs.begin())->dtype() == DType::Bool && is_float(dtype_) && item_size(dtype_) < 4;
  if (!compares_narrow) return launch(kernel, inputs, outputs);
  SmallVector<Source, kMaxSources> rounded;
  for (const Source& input : inputs) {
    rounded.push_back(input.array != nullptr ? input : rounded_to(dtype_, input.number));
  }
  launch(kernel, {rounded.data(), rounded.size()}, outputs);
}

void Elementwise::run_in_place(const ElementwiseKernel& kernel,
                               std::initializer_list<Source> inputs,
                               std::initializer_list<const Array*> outputs, bool is_update) const {
  if (!is_float(dtype_)) {
    check_numbers();
    // An integer kernel may throw half way, on a zero divisor, and must then have written nothing.
    SmallVector<Array, kMaxResults> staged;
    SmallVector<const Array*, kMaxResults> pointers;
    for (const Array* output : outputs) {
      pointers.push_back(&staged.emplace_back(
          allocate_in_order(shape_, output->dtype(), place_, memory_order(output->geometry()))));
    }
    launch(kernel, inputs, {pointers.data(), pointers.size()});
    for (size_t i = 0; i < staged.size(); ++i) copy_array(staged[i], *outputs.begin()[i]);
    return;
  }
  SmallVector<Array, kMaxSources> copies;
  SmallVector<Source, kMaxSources> safe;
  for (const Source& input : inputs) {
    const auto clashes = [&](const Array* output) {
      return !input.array->is_same_as(*output) && input.array->may_overlap(*output);
    };
    const bool copy =
        input.array != nullptr && std::any_of(outputs.begin(), outputs.end(), clashes);
    safe.push_back(copy ? Source(copies.emplace_back(clone(*input.array))) : input);
  }
  launch(kernel, {safe.data(), safe.size()}, outputs, is_update);
}

}  // namespace gs
