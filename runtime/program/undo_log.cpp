#include "runtime/program/undo_log.h"

#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/views/view.h"
#include "runtime/tensor/copy.h"

namespace gs::program {

TensorList targets_of(const OpInfo& op, const Values& args) {
  TensorList targets;
  for (size_t i = 0; i < args.size() && i < 64; ++i) {
    const auto* tensor = args[i].get_if<Tensor>();
    if ((op.targets >> i & 1) != 0 && tensor != nullptr) targets.push_back(*tensor);
  }
  return targets;
}

Values UndoLog::intercept(const OpInfo& op, Values args, const Continuation& next) {
  if (op.targets == 0) return next(std::move(args));
  std::vector<Entry> made;
  for (const Tensor& target : targets_of(op, args)) {
    if (!chosen_(target.array())) continue;
    const Tensor base = base_of(target);
    made.push_back({target.array(), clone(target.array()), requires_grad(base) ? Tensor() : base});
    made.back().before.storage().take_version_of(target.array().storage());
  }
  const Suspension inner_ops(*this);
  Values results = next(std::move(args));
  // The entries are added only after the op has succeeded. A target that it rejected may be
  // read-only, and `undo` must not write to that.
  entries_.insert(entries_.end(), made.begin(), made.end());
  return results;
}

void UndoLog::undo() {
  for (; !entries_.empty(); entries_.pop_back()) {
    const Entry& entry = entries_.back();
    copy_array(entry.before, entry.target);
    entry.target.storage().take_version_of(entry.before.storage());
    if (entry.constant.defined() && !is_leaf(entry.constant)) {
      set_history(entry.constant, {});
      ++ensure_autograd(entry.constant).epoch;
    }
  }
}

}  // namespace gs::program
