#include "runtime/autograd/nodes/attachments.h"

namespace gs {

void Attachments::release_callbacks() {
  // The members are moved or copied out first, since freeing them may run the user's code.
  const auto old_function = std::move(function);
  const auto old_histories = std::move(saved_histories);
  const auto old_recomputation = std::move(recomputation);
  const auto all_hooks = hooks;
  for (const auto& hook : all_hooks) hook.item->hold_weakly();
}

void Attachments::check_hooks(const CallSite& site) const {
  for (const auto& hook : hooks) {
    if (hook.item->is_lost()) fail_freed("the hooks on the result of", site);
  }
}

}  // namespace gs
