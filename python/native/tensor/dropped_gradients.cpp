#include "python/native/tensor/dropped_gradients.h"

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "runtime/autograd/nodes/history.h"

namespace gs::python {
namespace {

bool is_freed(Node& node) {
  return std::ranges::any_of(node.saved(),
                             [](const Saved& each) { return each.state == Saved::State::Freed; });
}

}  // namespace

bool has_gradient_to_lose(const Tensor& tensor) {
  if (!should_record(tensor)) return false;
  if (is_leaf(tensor)) return true;
  const Edge root = gradient_edge(tensor);
  std::vector<Node*> pending{root.node.get()};
  std::unordered_set<Node*> seen;
  while (!pending.empty()) {
    Node* const node = pending.back();
    pending.pop_back();
    if (node == nullptr || !seen.insert(node).second || is_freed(*node)) continue;
    if (node->is_leaf()) return true;
    for (const Edge& edge : node->edges()) pending.push_back(edge.node.get());
  }
  return false;
}

}  // namespace gs::python
