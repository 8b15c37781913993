// The part of the backward graph that one pass can reach, numbered. Nodes themselves hold no
// state of a pass, so passes may share them across threads and may nest.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/autograd/node.h"

namespace gs {

class Graph {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  // The roots must outlive the graph. It leaves out the edges that are `blocked`, and those to
  // nodes numbered below `oldest`.
  Graph(std::span<const Edge> roots, uint64_t oldest, std::span<const Edge> blocked = {});

  uint32_t size() const { return static_cast<uint32_t>(nodes_.size()); }
  Node& node(uint32_t index) const { return *nodes_[index]; }
  uint32_t find(const Node* node) const { return slots_[slot_of(node)]; }
  // For each edge of a node, the index of the node that it leads to, or kAbsent.
  std::span<const uint32_t> successors(uint32_t index) const {
    return std::span(successors_).subspan(first_edge_[index], node(index).edges().size());
  }

 private:
  size_t slot_of(const Node* node) const;
  uint32_t insert(Node* node);

  std::vector<Node*> nodes_;
  std::vector<uint32_t> first_edge_;
  std::vector<uint32_t> successors_;
  std::vector<uint32_t> slots_;  // An open-addressing hash table of indices into nodes_.
};

}  // namespace gs
