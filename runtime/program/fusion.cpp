#include "runtime/program/fusion.h"

#include <algorithm>
#include <limits>

namespace gs::program {
namespace {

// The positions of the arguments of `batch_norm` that follow its tensors.
enum Argument : uint8_t { kTraining = 5, kMomentum, kEpsilon, kDataFormat, kUseGlobalStats };

bool uses_running_statistics(const Instruction& norm) {
  const auto is_tensor = [](const Use& use) { return use.argument < kTraining; };
  const bool is_overridden = !norm.args[kUseGlobalStats].is_none();
  const auto* const flag = norm.args[is_overridden ? kUseGlobalStats : kTraining].get_if<Scalar>();
  return std::ranges::all_of(norm.uses, is_tensor) && flag != nullptr &&
         (flag->real() != 0) == is_overridden;
}

}  // namespace

std::optional<Instruction> fuse(const Instruction& first, const Instruction& second) {
  static const OpInfo* const norm = find_op("batch_norm");
  static const OpInfo* const relu = find_op("relu");
  static const OpInfo* const relu6 = find_op("relu6");
  if (first.op != norm || (second.op != relu && second.op != relu6) || first.mode != second.mode ||
      first.results.size() != 1 || second.uses.size() != 1 ||
      second.uses[0].slot != first.results[0] || !uses_running_statistics(first)) {
    return std::nullopt;
  }
  Instruction fused = first;
  fused.op = find_op("_batch_norm_clipped");
  fused.args.resize(kTraining);
  fused.args.push_back(first.args[kEpsilon]);
  fused.args.push_back(first.args[kDataFormat]);
  fused.args.emplace_back(second.op == relu6 ? 6.0 : std::numeric_limits<double>::infinity());
  fused.results = second.results;
  return fused;
}

}  // namespace gs::program
