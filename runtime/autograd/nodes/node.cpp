#include "runtime/autograd/nodes/node.h"

#include <algorithm>
#include <atomic>

#include "runtime/autograd/nodes/attachments.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/writes/foreign_writes.h"
#include "runtime/base/message.h"
#include "runtime/base/prefetch.h"

namespace gs {
namespace {

constinit std::atomic<uint64_t> sequence_counter{1};

// The nodes that this thread has yet to delete.
struct DeletionQueue {
  Node* first = nullptr;
  bool is_draining = false;
};
thread_local constinit DeletionQueue deletion_queue [[gnu::tls_model("initial-exec")]];

const char* describe(Saved::Role role) {
  if (role == Saved::Role::Other) return "a tensor";
  return role == Saved::Role::Input ? "its input" : "its result";
}

// Handles an array whose version has changed. It is out of line so that the usual check inlines.
[[gnu::cold, gnu::noinline]] void check_overwritten(const Saved& saved, const CallSite& site) {
  if (was_last_write_foreign(saved.array.storage())) {
    if (saved.has_checksum) return;
    fail_foreign_write(saved, site);
  }
  fail<RuntimeError>(
      "{} saved {} ({} {}) for backward, and {} has since overwritten it (inplace_version {}, "
      "was {}); use an out-of-place op there, or write to a clone",
      site, describe(saved.role), saved.array.dtype(), saved.array.shape(),
      saved.array.storage().last_write(), saved.array.storage().version(), saved.version);
}

}  // namespace

void Saved::record_version() {
  Storage& storage = array.storage();
  version = storage.version();
  has_checksum = storage.is_shared();
  if (has_checksum) [[unlikely]] {
    number = checksum_of(array);
  } else {
    storage.note_saved_without_checksum();
  }
}

Saved::Saved(Role role, size_t index, const Operand& value)
    : array(value.is_tensor() ? value.tensor().array() : Array()),
      number(value.scalar()),
      index(static_cast<uint32_t>(index)),
      role(role),
      state(value.is_tensor() ? State::Array : State::Number) {
  if (value.is_tensor()) record_version();
}

void Saved::hold(Array other) {
  array = std::move(other);
  state = State::Array;
  record_version();
}

Node::Node(const char* op) : site_(current_site(op)) {}

Node::~Node() = default;

uint64_t Node::next_sequence() { return sequence_counter.load(std::memory_order_relaxed); }

void Node::disconnect() { std::fill(edges_.begin(), edges_.end(), Edge()); }

Attachments& Node::ensure_attachments() {
  if (!attachments_) attachments_ = std::make_unique<Attachments>();
  return *attachments_;
}

void Node::destroy(Node* node) noexcept {
  // Deleting a node's edges and callbacks re-enters this function, which then only adds to the
  // queue.
  node->next_to_delete_ = std::exchange(deletion_queue.first, node);
  if (std::exchange(deletion_queue.is_draining, true)) return;
  while (deletion_queue.first != nullptr) {
    Node* const next = deletion_queue.first;
    deletion_queue.first = next->next_to_delete_;
    prefetch_older(next);
    // The queue is last in, first out, so the first edge is freed last. That edge usually leads to
    // a loop's earlier iterations, which are so freed one at a time.
    for (Edge& edge : next->edges_) edge = {};
    delete next;
  }
  deletion_queue.is_draining = false;
}

void Node::connect(const Operand& input) {
  if (input.is_tensor() && requires_grad(input.tensor())) {
    edges_.emplace_back(autograd_of(input.tensor())->edge);
  } else {
    edges_.emplace_back();
  }
}

void Node::connect(const TensorList& inputs) {
  for (const Tensor& input : inputs) connect(input);
}

void Node::skip(size_t count) {
  for (size_t i = 0; i < count; ++i) edges_.emplace_back();
}

void Node::number_output(const Tensor& result) {
  // The node gets its sequence number only now, because connecting it to an out-of-date view makes
  // another node, which must have a lower number.
  if (outputs_.empty()) sequence_ = sequence_counter.fetch_add(1, std::memory_order_relaxed);
  outputs_.emplace_back(result);
}

Edge Node::add_output(const Tensor& result) {
  number_output(result);
  return {Ref<Node>::share(this), static_cast<uint32_t>(outputs_.size() - 1)};
}

Edge Node::only_output(Ref<Node> node, const Tensor& result) {
  node->number_output(result);
  return {std::move(node), 0};
}

bool Node::needs_any_grad(size_t first, size_t count) const {
  const auto some = edges().subspan(first, count);
  return std::any_of(some.begin(), some.end(), [](const Edge& edge) { return bool(edge); });
}

// This and `save_output` are on the path of every op that saves a tensor, so they are flattened.
[[gnu::flatten]] void Node::save_input(size_t input, const Operand& value) {
  if (!value.defined()) return;
  saved_.reserve(std::min<size_t>(edges_.size(), 2));
  saved_.emplace_back(Saved::Role::Input, input, value);
}

void Node::save_inputs(size_t first, const TensorList& values) {
  for (const Tensor& value : values) save_input(first++, value);
}

[[gnu::flatten]] void Node::save_output(size_t output, const Tensor& value) {
  saved_.reserve(1);
  saved_.emplace_back(Saved::Role::Output, output, value);
}

void Node::save_outputs(const TensorList& values) {
  for (size_t i = 0; i < values.size(); ++i) save_output(i, values[i]);
}

[[gnu::flatten]] void Node::check_saved() const {
  for (const Saved& saved : saved_) check_unchanged(saved, site_);
  if (attachments_ && attachments_->recomputation) attachments_->recomputation->check_arguments();
}

[[gnu::flatten]] void Node::free_saved() {
  for (Saved& saved : saved_) {
    if (saved.state == Saved::State::Number) continue;
    saved.array = Array();
    saved.state = Saved::State::Freed;
  }
  if (attachments_ && !is_leaf()) attachments_->release_callbacks();
}

[[gnu::flatten]] const Saved* Node::find_saved(Saved::Role role, size_t index) const {
  for (const Saved& saved : saved_) {
    if (saved.role == role && saved.index == index) {
      check_unchanged(saved, site_);
      return &saved;
    }
  }
  return nullptr;
}

Tensor Node::restore(const Saved& saved, bool with_history) {
  check_unchanged(saved, site_);
  Tensor tensor(saved.array);
  if (!with_history || !is_float(tensor.dtype())) return tensor;
  if (saved.role == Saved::Role::Output) {
    set_history(tensor, {Ref<Node>::share(this), saved.index});
  } else if (saved.role == Saved::Role::Input && edges_[saved.index]) {
    set_history(tensor, edges_[saved.index]);
  }
  return tensor;
}

Tensor Node::restore(const Saved* saved) {
  return saved != nullptr ? restore(*saved, is_grad_enabled()) : Tensor();
}

Tensor Node::saved_input(size_t input) { return restore(find_saved(Saved::Role::Input, input)); }

Tensor Node::saved_output(size_t output) {
  return restore(find_saved(Saved::Role::Output, output));
}

TensorList Node::saved_inputs(size_t first, size_t count) {
  TensorList tensors;
  for (size_t i = 0; i < count; ++i) tensors.push_back(saved_input(first + i));
  return tensors;
}

TensorList Node::saved_outputs() {
  TensorList tensors;
  for (size_t i = 0; i < outputs_.size(); ++i) tensors.push_back(saved_output(i));
  return tensors;
}

void prefetch_older(const Node* node) {
  // This is far enough ahead for the memory to arrive in time.
  constexpr ptrdiff_t kDistance = 16 * sizeof(Node);
  prefetch(node, 2 * sizeof(Node), -kDistance);
}

void check_unchanged(const Saved& saved, const CallSite& site) {
  if (saved.state == Saved::State::Freed) fail_freed("the tensors saved by", site);
  if (saved.state == Saved::State::Array && saved.array.storage().version() != saved.version) {
    check_overwritten(saved, site);
  }
}

void fail_foreign_write(const Saved& saved, const CallSite& site) {
  fail<RuntimeError>(
      "{} saved {} ({} {}) for backward, and a write to the memory that it shares with NumPy or "
      "through DLPack has since overwritten it; write after backward, or give the op a clone",
      site, describe(saved.role), saved.array.dtype(), saved.array.shape());
}

void fail_freed(const char* what, const CallSite& site) {
  fail<RuntimeError>(
      "{} {} were freed by an earlier backward pass; give that pass retain_graph=True to go "
      "through the graph again",
      what, site);
}

}  // namespace gs
