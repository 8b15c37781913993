#include "runtime/autograd/engine/graph.h"

#include <set>

#include "runtime/tensor/prefetch_array.h"

namespace gs {

Graph::Graph(std::span<const Edge> roots, uint64_t oldest, std::span<const Edge> blocked)
    : slots_(size_t{4} * kSmall, kAbsent) {
  std::set<std::pair<const Node*, uint32_t>> closed;
  for (const Edge& edge : blocked) closed.emplace(edge.node.get(), edge.output);
  for (const Edge& root : roots) {
    if (root) insert(root.node.get());
  }
  for (uint32_t index = 0; index < size(); ++index) {
    first_edge_.push_back(static_cast<uint32_t>(successors_.size()));
    for (const Edge& edge : node(index).edges()) {
      const bool wanted = edge && (oldest == 0 || edge.node->sequence() >= oldest) &&
                          !closed.contains({edge.node.get(), edge.output});
      successors_.push_back(wanted ? insert(edge.node.get()) : kAbsent);
    }
  }
  first_edge_.push_back(static_cast<uint32_t>(successors_.size()));
}

// The prefetches form a pipeline, since each address is read from what the stage before fetched.
void Graph::prefetch_after(uint32_t index, bool with_data) const {
  constexpr uint32_t kStage = 8;
  if (index + 4 * kStage >= size()) return;
  prefetch(nodes_[index + 4 * kStage], with_data ? 2 * sizeof(Node) : sizeof(Node));
  const auto records = node(index + 3 * kStage).saved();
  prefetch(records.data(), records.size_bytes());
  for (const Saved& saved : node(index + 2 * kStage).saved()) {
    if (saved.array.defined()) prefetch(&saved.array.storage(), sizeof(Storage));
  }
  for (const Saved& saved : node(index + kStage).saved()) {
    if (with_data && saved.array.defined()) prefetch_host(saved.array, 0);
  }
}

size_t Graph::slot_of(const Node* node) const {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const size_t mask = slots_.size() - 1;
  size_t slot = (reinterpret_cast<uintptr_t>(node) * kGoldenRatio >> 32) & mask;
  while (slots_[slot] != kAbsent && nodes_[slots_[slot]] != node) slot = (slot + 1) & mask;
  return slot;
}

uint32_t Graph::insert(Node* node) {
  const size_t slot = slot_of(node);
  if (slots_[slot] != kAbsent) return slots_[slot];
  slots_[slot] = size();
  nodes_.push_back(node);
  if (size() > kFitsCache) prefetch_older(node);
  if (2 * nodes_.size() > slots_.size()) {
    slots_ = decltype(slots_)(4 * slots_.size(), kAbsent);
    for (uint32_t index = 0; index < size(); ++index) slots_[slot_of(nodes_[index])] = index;
  }
  return size() - 1;
}

}  // namespace gs
