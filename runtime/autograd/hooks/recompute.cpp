#include "runtime/autograd/hooks/recompute.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/engine/graph.h"
#include "runtime/autograd/nodes/attachments.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/writes/foreign_writes.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"

namespace gs {
namespace {

// Hashes each storage once.
class Checksums {
 public:
  const Array& of(const Storage& storage) {
    Array& known = known_[&storage];
    if (!known.defined()) known = backend(storage.place().kind).checksum(storage);
    return known;
  }

 private:
  std::unordered_map<const Storage*, Array> known_;
};

// Records the first side effect of a function: a write to an older tensor, or a call of `backward`.
class SideEffects final : public Interceptor, public GradientObserver {
 public:
  explicit SideEffects(std::string& first) : first_(&first) {}

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override {
    Values results = next(std::move(args));
    for (const Tensor& result : tensors_in(results)) {
      const Storage* const storage = &result.array().storage();
      if (op.targets == 0) {
        if (is_fused(op.body) || op.body == Body::Kernel) fresh_.insert(storage);
      } else if (first_->empty() && !fresh_.contains(storage)) {
        *first_ =
            message("{} writes to a tensor that no op of the function made", current_site(op.name));
      }
    }
    return results;
  }
  bool sees_backward() const override { return false; }
  void begin_pass(bool fills_grads) override {
    if (fills_grads && first_->empty()) *first_ = "it calls backward";
  }

 private:
  std::string* first_;
  // The storages that the function has made. One that predates it cannot have such an address.
  std::unordered_set<const Storage*> fresh_;
};

thread_local constinit uint64_t replay_start = 0;

class Replaying {
 public:
  explicit Replaying(uint64_t oldest) : outer_(std::exchange(replay_start, oldest)) {}
  Replaying(const Replaying&) = delete;
  Replaying& operator=(const Replaying&) = delete;
  ~Replaying() { replay_start = outer_; }

 private:
  uint64_t outer_;
};

// The nodes behind the results that were made since `oldest` and saved something, oldest first.
std::vector<Node*> saving_nodes(const TensorList& results, uint64_t oldest) {
  std::vector<Edge> roots;
  for (const Tensor& result : results) roots.push_back(gradient_edge(result));
  const Graph graph(roots, oldest);
  std::vector<Node*> nodes;
  for (uint32_t index = 0; index < graph.size(); ++index) {
    Node& node = graph.node(index);
    if (node.sequence() >= oldest && !node.saved().empty()) nodes.push_back(&node);
  }
  std::sort(nodes.begin(), nodes.end(),
            [](const Node* a, const Node* b) { return a->sequence() < b->sequence(); });
  return nodes;
}

bool is_current(const Saved& saved) {
  return saved.state == Saved::State::Array && saved.array.storage().version() == saved.version;
}

// Whether an inner recomputation owns the node already. The outer one leaves such a node alone.
bool has_recomputation(const Node& node) {
  return node.attachments() != nullptr && node.attachments()->recomputation;
}

}  // namespace

TensorList Recomputation::start(const TensorList& arguments, bool replays_random) {
  site_ = current_site("recompute");
  replays_random_ = replays_random;
  for (const Tensor& each : arguments) arguments_.emplace_back(Saved::Role::Input, 0, each);
  const uint64_t oldest = Node::next_sequence();
  TensorList results;
  {
    const RandomTape tape(random_, RandomTape::Mode::Record);
    SideEffects effects(side_effect_);
    const InterceptorScope scope(effects);
    results = run();
  }
  if (side_effect_.empty()) drop_saved_arrays(saving_nodes(results, oldest));
  return results;
}

bool Recomputation::is_replaying_after(const Node& node) { return node.sequence() < replay_start; }

void Recomputation::check_arguments() const {
  for (const Saved& argument : arguments_) check_unchanged(argument, site_);
}

void Recomputation::drop_saved_arrays(const std::vector<Node*>& nodes) {
  // A storage is dropped only if these nodes hold all references to it. Dropping a parameter, an
  // argument or a result would free nothing.
  std::unordered_map<const Storage*, uint32_t> holders;
  for (Node* node : nodes) {
    for (const Saved& saved : node->saved()) {
      if (!has_recomputation(*node) && is_current(saved)) ++holders[&saved.array.storage()];
    }
  }
  std::erase_if(holders, [](const auto& each) {
    return each.first->use_count() != each.second || each.first->is_borrowed();
  });

  Checksums checksums;
  for (Node* node : nodes) {
    Step& step = steps_.emplace_back(Step{node->site().op, {}});
    for (uint32_t position = 0; position < node->saved().size(); ++position) {
      Saved& saved = node->saved()[position];
      if (!is_current(saved) || !holders.contains(&saved.array.storage())) continue;
      step.dropped.push_back({position, saved.array.geometry(), saved.array.dtype(),
                              checksums.of(saved.array.storage())});
      saved.array = Array();
      saved.state = Saved::State::Dropped;
    }
    if (step.dropped.empty()) continue;
    node->ensure_attachments().recomputation = Ref<Recomputation>::share(this);
    node->attachments()->step_index = static_cast<uint32_t>(steps_.size() - 1);
  }
}

Recomputation::Arrays Recomputation::run_again() {
  const auto complaint = [&](const std::string& difference) {
    return message(
        "the function given to {} ran differently the second time ({}); nothing that it reads may "
        "change before backward, stop_gradient included, and its random numbers must be "
        "gradsmith's, with preserve_rng_state=True",
        site_, difference);
  };
  check_arguments();
  ForeignWriteCheck check_shared;
  for (const Saved& argument : arguments_) check_shared(argument, site_);
  const GradMode recording(true);
  const uint64_t oldest = Node::next_sequence();
  const Replaying replaying(oldest);
  std::optional<RandomTape> tape;
  if (replays_random_) tape.emplace(random_, RandomTape::Mode::Replay);
  const TensorList results = run();
  const std::vector<Node*> nodes = saving_nodes(results, oldest);
  if (nodes.size() != steps_.size()) {
    throw RuntimeError(
        complaint(message("{} ops saved something, and at first {}", nodes.size(), steps_.size())));
  }
  Checksums checksums;
  Arrays arrays(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (const DroppedArray& entry : steps_[i].dropped) {
      const std::span<const Saved> all = nodes[i]->saved();
      const Saved* saved = entry.position < all.size() ? &all[entry.position] : nullptr;
      const auto differs = [&] {
        return complaint(
            message("{} saved other values than {} did", nodes[i]->site(), steps_[i].op));
      };
      const Place place = entry.checksum.place();
      if (saved == nullptr || !is_current(*saved) || saved->array.geometry() != entry.geometry ||
          saved->array.dtype() != entry.dtype || saved->array.place() != place) {
        throw RuntimeError(differs());
      }
      backend(place.kind)
          .expect_same(checksums.of(saved->array.storage()), entry.checksum, differs);
      arrays[i].push_back(all[entry.position].array);
    }
  }
  return arrays;
}

void RecomputedArrays::Scope::restore(RecomputedArrays& source, Node& node) {
  Attachments& attached = *node.attachments();
  const Ref<Recomputation> recomputation = attached.recomputation;
  if (!recomputation) return;
  Recomputation::Arrays& all = source.arrays_[recomputation.get()];
  if (all.empty()) all = recomputation->run_again();
  ArrayList arrays = std::move(all[attached.step_index]);
  const auto& dropped = recomputation->steps_[attached.step_index].dropped;
  for (size_t i = 0; i < dropped.size(); ++i) {
    Saved& saved = node.saved()[dropped[i].position];
    // Another pass has restored or freed it.
    if (saved.state != Saved::State::Dropped) continue;
    saved.hold(std::move(arrays[i]));
  }
  ++attached.active_passes;
  node_ = &node;
}

void RecomputedArrays::Scope::drop_again() noexcept {
  Attachments& attached = *node_->attachments();
  if (--attached.active_passes > 0 || !attached.recomputation) return;
  for (const auto& entry : attached.recomputation->steps_[attached.step_index].dropped) {
    node_->saved()[entry.position].array = Array();
    node_->saved()[entry.position].state = Saved::State::Dropped;
  }
}

}  // namespace gs
