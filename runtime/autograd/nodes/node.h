// A node of the backward graph: one recorded op, its edges, and the values that it saved.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "runtime/tensor/tensor.h"

namespace gs {

class Node;
class Gradients;
struct Attachments;

// One output of a node. An edge with no node leads to something that needs no gradient.
struct Edge {
  Ref<Node> node;
  uint32_t output = 0;

  explicit operator bool() const { return static_cast<bool>(node); }
};

// What a gradient of that output must be like.
struct Output : Meta {
  explicit Output(const Tensor& tensor)
      : Meta{tensor.shape(), tensor.dtype()}, place(tensor.place()) {}

  Place place;
};

// Holds data but no Tensor handle, which could close a cycle through the tensor's history.
struct Saved {
  enum class Role : uint8_t { Input, Output, Other };
  // A dropped array is computed again when a pass needs it.
  enum class State : uint8_t { Number, Array, Freed, Dropped };

  Saved(Role role, size_t index, const Operand& value);
  // Saves another array in its place, as that is now.
  void hold(Array other);

  Array array;
  Scalar number;  // Or the array's checksum.
  uint64_t version = 0;
  uint32_t index;
  Role role;
  State state;
  bool has_checksum = false;  // The array was in memory that another library can write to.

 private:
  void watch();
};

// Every tensor input has an edge, in the order of the signature. Edges never change once the
// node has an output, and always lead to nodes with a lower sequence number.
class Node : public Counted, public pool::Allocated {
 public:
  explicit Node(const char* op);
  virtual ~Node();
  // Iterative, so that a graph of any depth can be freed.
  static void destroy(Node* node) noexcept;
  // No node made from now on has a lower sequence number.
  static uint64_t next_sequence();

  virtual void backward(Gradients& grads) = 0;
  virtual bool is_leaf() const { return false; }

  void connect(const Operand& input);
  void connect(const TensorList& inputs);
  void connect(Edge edge) { edges_.emplace_back(std::move(edge)); }
  // For inputs that get no gradient.
  void skip(size_t count = 1);
  Edge add_output(const Tensor& result);
  // The same, for a caller that is done with the node. It saves a locked update of the count.
  static Edge only_output(Ref<Node> node, const Tensor& result);

  bool needs_grad(size_t input) const { return static_cast<bool>(edges_[input]); }
  bool needs_any_grad(size_t first, size_t count) const;

  void save_input(size_t input, const Operand& value);
  void save_inputs(size_t first, const TensorList& values);
  void save_output(size_t output, const Tensor& value);
  void save_outputs(const TensorList& values);
  // Throws RuntimeError if a saved tensor has been overwritten or freed.
  virtual void check_saved() const;
  // Ends a pass that does not retain the graph.
  virtual void free_saved();
  std::span<Saved> saved() { return {saved_.data(), saved_.size()}; }

  // Null for all but the few nodes that have hooks or the like.
  Attachments* attachments() const { return attachments_.get(); }
  Attachments& ensure_attachments();

  const CallSite& site() const { return site_; }
  uint64_t sequence() const { return sequence_; }
  std::span<const Edge> edges() const { return {edges_.data(), edges_.size()}; }
  std::span<const Output> outputs() const { return {outputs_.data(), outputs_.size()}; }

 protected:
  Output& output(size_t index) { return outputs_[index]; }
  void save(Saved saved) { saved_.push_back(std::move(saved)); }
  // Null if it was not saved.
  const Saved* find_saved(Saved::Role role, size_t index) const;
  // A saved tensor again, with its history while recording. Undefined for an absent input.
  Tensor saved_input(size_t input);
  Tensor saved_output(size_t output);
  TensorList saved_inputs(size_t first, size_t count);
  TensorList saved_outputs();
  // For a saved array, which it checks first.
  Tensor restore(const Saved& saved, bool with_history);

 private:
  void number_output(const Tensor& result);
  Tensor restore(const Saved* saved);

  CallSite site_;
  union {
    uint64_t sequence_ = 0;
    Node* next_doomed_;  // Once the last reference is gone.
  };
  std::unique_ptr<Attachments> attachments_;
  SmallVector<Saved, 0> saved_;  // Room for two inside would treble the size of every node.
  SmallVector<Edge, 2> edges_;
  SmallVector<Output, 1> outputs_;
};

// For a walk back through a long graph: older nodes of the same size lie below this one.
void prefetch_older(const Node* node);

// Throws RuntimeError if what the op at `site` saved has been overwritten or freed.
void check_fresh(const Saved& saved, const CallSite& site);
[[noreturn]] void fail_foreign_write(const Saved& saved, const CallSite& site);
// For a pass that needs something which an earlier one has freed.
[[noreturn]] void fail_freed(const char* what, const CallSite& site);

}  // namespace gs
