// Decides whether an elementwise task can use a loop on a narrower dtype than its compute type.
#include <limits>

#include "kernels/loops/cpu/elementwise.h"
#include "runtime/tensor/element.h"

namespace gs::cpu {
namespace {

bool holds(DType dtype, const Source& input) {
  if (input.array != nullptr) {
    return !is_float(input.array->dtype()) && promote_types(dtype, input.array->dtype()) == dtype;
  }
  return input.number.kind() != Kind::Float && visit_dtype(dtype, [&]<class T>(T) {
           return convert<int64_t>(convert<T>(input.number.integer())) == input.number.integer();
         });
}

}  // namespace

BlockLoop narrowest_loop(const ElementwiseTask& task, std::span<const BlockLoop> loops,
                         uint32_t bool_results) {
  const auto fits = [&](const BlockLoop& loop) {
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      const bool is_condition = (bool_results >> i & 1) != 0;
      const DType stored = task.outputs[i]->dtype();
      // A result has only the low bits of its value, which do not say whether that is zero.
      if (!is_condition && stored != loop.dtype &&
          (stored == DType::Bool || !holds(loop.dtype, *task.outputs[i])))
        return false;
    }
    return std::all_of(task.inputs.begin(), task.inputs.end(),
                       [&](const Source& input) { return holds(loop.dtype, input); });
  };
  const Array* const first = task.inputs.empty() ? nullptr : task.inputs[0].array;
  if (first != nullptr && first->dtype() == DType::Int64) return loops.back();
  for (const BlockLoop& loop : loops.first(loops.size() - 1)) {
    if (loop.run != nullptr && fits(loop)) return loop;
  }
  return loops.back();
}

bool is_all_bfloat16(const ElementwiseTask& task, uint32_t bool_results) {
  if (task.compute != DType::Float32 || task.sums) return false;
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    const DType wanted = (bool_results >> i & 1) != 0 ? DType::Bool : DType::BFloat16;
    if (task.outputs[i] != nullptr && task.outputs[i]->dtype() != wanted) return false;
  }
  return std::all_of(task.inputs.begin(), task.inputs.end(), [](const Source& input) {
    return input.array == nullptr || input.array->dtype() == DType::BFloat16 ||
           input.array->dtype() == DType::Bool;
  });
}

}  // namespace gs::cpu
