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

// The shape, dtype and place that the gradient of a node's output must have.
struct Output : Meta {
  explicit Output(const Tensor& tensor)
      : Meta{tensor.shape(), tensor.dtype()}, place(tensor.place()) {}

  Place place;
};

// A value that a node keeps for its backward function. It holds an array and never a Tensor handle,
// which could form a reference cycle through the tensor's history.
struct Saved {
  enum class Role : uint8_t { Input, Output, Other };
  // `Freed` means that a backward pass has released the array for good. `Dropped` means that a
  // recomputation has released it, and will restore it when it is needed.
  enum class State : uint8_t { Number, Array, Freed, Dropped };

  Saved(Role role, size_t index, const Operand& value);
  // Replaces the saved array with `other`, at its present version.
  void hold(Array other);

  Array array;
  Scalar number;  // With `has_checksum`, this holds the array's checksum.
  uint64_t version = 0;
  uint32_t index;
  Role role;
  State state;
  bool has_checksum = false;  // The array was in memory that another library can write to.

 private:
  void record_version();
};

// One recorded op. Every tensor input has an edge, in the order of the op's signature. Edges never
// change once the node has an output, and always lead to nodes with a lower sequence number.
class Node : public RefCounted, public pool::Allocated {
 public:
  explicit Node(const char* op);
  virtual ~Node();
  // Frees the node, and those that only it holds. It uses a loop, so that a deep graph cannot
  // overflow the stack.
  static void destroy(Node* node) noexcept;
  // No node made from now on has a lower sequence number.
  static uint64_t next_sequence();

  // Reads the gradients of the outputs from `grads`, and gives it those of the inputs.
  virtual void backward(Gradients& grads) = 0;
  virtual bool is_leaf() const { return false; }

  // These append the edge of the next input, or those of a list of inputs.
  void connect(const Operand& input);
  void connect(const TensorList& inputs);
  void connect(Edge edge) { edges_.emplace_back(std::move(edge)); }
  // Appends empty edges, for inputs that get no gradient.
  void skip(size_t count = 1);
  // Empties every edge, so that a gradient which reaches an output stops there. No backward pass
  // may have seen the node.
  void disconnect();
  // Registers the next output, and returns the edge that leads to it.
  Edge add_output(const Tensor& result);
  // Like `add_output`, for a node with one output. It takes over the caller's reference, which
  // saves an atomic update of the count.
  static Edge only_output(Ref<Node> node, const Tensor& result);

  bool needs_grad(size_t input) const { return static_cast<bool>(edges_[input]); }
  bool needs_any_grad(size_t first, size_t count) const;

  void save_input(size_t input, const Operand& value);
  void save_inputs(size_t first, const TensorList& values);
  void save_output(size_t output, const Tensor& value);
  void save_outputs(const TensorList& values);
  // Throws RuntimeError if a saved tensor has been overwritten or freed.
  virtual void check_saved() const;
  // Releases the saved tensors and callbacks, in a backward pass that does not retain the graph.
  virtual void free_saved();
  std::span<Saved> saved() { return {saved_.data(), saved_.size()}; }

  // Returns null unless the node has hooks, a retained `grad` or other attachments.
  Attachments* attachments() const { return attachments_.get(); }
  Attachments& ensure_attachments();

  const CallSite& site() const { return site_; }
  uint64_t sequence() const { return sequence_; }
  std::span<const Edge> edges() const { return {edges_.data(), edges_.size()}; }
  std::span<const Output> outputs() const { return {outputs_.data(), outputs_.size()}; }

 protected:
  Output& output(size_t index) { return outputs_[index]; }
  void save(Saved saved) { saved_.push_back(std::move(saved)); }
  // Returns null if that value was not saved. Throws if it has been overwritten or freed.
  const Saved* find_saved(Saved::Role role, size_t index) const;
  // These rebuild a saved tensor, with its history if the backward pass is being recorded. An
  // optional input that was absent comes back undefined.
  Tensor saved_input(size_t input);
  Tensor saved_output(size_t output);
  TensorList saved_inputs(size_t first, size_t count);
  TensorList saved_outputs();
  // Rebuilds a tensor from a saved array. Throws if that has been overwritten or freed.
  Tensor restore(const Saved& saved, bool with_history);

 private:
  void number_output(const Tensor& result);
  Tensor restore(const Saved* saved);

  CallSite site_;
  union {
    uint64_t sequence_ = 0;
    // This links the queue of `destroy`, once the last reference is gone.
    Node* next_to_delete_;
  };
  std::unique_ptr<Attachments> attachments_;
  SmallVector<Saved, 0> saved_;  // Inline room for two would treble the size of every node.
  SmallVector<Edge, 2> edges_;
  SmallVector<Output, 1> outputs_;
};

// Prefetches the nodes that were made shortly before this one, for a walk back through a long
// graph. The allocator puts older nodes of the same size at lower addresses.
void prefetch_older(const Node* node);

// Throws RuntimeError if what the op at `site` saved has been overwritten or freed.
void check_unchanged(const Saved& saved, const CallSite& site);
[[noreturn]] void fail_foreign_write(const Saved& saved, const CallSite& site);
// Throws the RuntimeError for a backward pass that needs what an earlier one has freed.
[[noreturn]] void fail_freed(const char* what, const CallSite& site);

}  // namespace gs
