// The part of the backward graph that one pass can reach, numbered. Nodes themselves hold no
// state of a pass, so passes may share them across threads and may nest.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/autograd/nodes/node.h"

namespace gs {

// The nodes that some roots lead to, indexed in breadth-first order.
class Graph {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;
  static constexpr uint32_t kSmall = 32;  // A graph of this many nodes allocates nothing.

  // The roots must outlive the graph. It leaves out the `blocked` edges, and the edges to nodes
  // whose sequence number is below `oldest`.
  Graph(std::span<const Edge> roots, uint64_t oldest, std::span<const Edge> blocked = {});

  uint32_t size() const { return static_cast<uint32_t>(nodes_.size()); }
  Node& node(uint32_t index) const { return *nodes_[index]; }
  // Returns the node's index, or kAbsent.
  uint32_t find(const Node* node) const { return slots_[slot_of(node)]; }
  // For each edge of a node, the index of the node that it leads to, or kAbsent.
  std::span<const uint32_t> successors(uint32_t index) const {
    return {successors_.data() + first_edge_[index], successors_.data() + first_edge_[index + 1]};
  }
  // Prefetches the nodes after `index`, for a loop that visits them roughly in order. With
  // `with_data` it prefetches their saved arrays too.
  void prefetch_ahead(uint32_t index, bool with_data) const {
    if (size() > kFitsCache) prefetch_after(index, with_data);
  }

 private:
  static constexpr uint32_t kFitsCache = 1024;

  void prefetch_after(uint32_t index, bool with_data) const;
  size_t slot_of(const Node* node) const;
  uint32_t insert(Node* node);

  SmallVector<Node*, kSmall> nodes_;
  SmallVector<uint32_t, kSmall> first_edge_;
  SmallVector<uint32_t, 2 * kSmall> successors_;
  SmallVector<uint32_t, 4 * kSmall>
      slots_;  // An open-addressing hash table of indices into nodes_.
};

}  // namespace gs
