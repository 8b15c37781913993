#include "runtime/autograd/graph.h"

#include <set>

namespace gs {
namespace {

constexpr size_t kInitialNodes = 32;

}  // namespace

Graph::Graph(std::span<const Edge> roots, uint64_t oldest, std::span<const Edge> blocked)
    : slots_(4 * kInitialNodes, kAbsent) {
  std::set<std::pair<const Node*, uint32_t>> closed;
  for (const Edge& edge : blocked) closed.emplace(edge.node.get(), edge.output);
  nodes_.reserve(kInitialNodes);
  first_edge_.reserve(kInitialNodes);
  successors_.reserve(2 * kInitialNodes);
  for (const Edge& root : roots) {
    if (root) insert(root.node.get());
  }
  for (uint32_t index = 0; index < size(); ++index) {
    first_edge_.push_back(static_cast<uint32_t>(successors_.size()));
    for (const Edge& edge : node(index).edges()) {
      const bool wanted = edge && edge.node->sequence() >= oldest &&
                          !closed.contains({edge.node.get(), edge.output});
      successors_.push_back(wanted ? insert(edge.node.get()) : kAbsent);
    }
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
  if (2 * nodes_.size() > slots_.size()) {
    slots_.assign(4 * slots_.size(), kAbsent);
    for (uint32_t index = 0; index < size(); ++index) slots_[slot_of(nodes_[index])] = index;
  }
  return size() - 1;
}

}  // namespace gs
