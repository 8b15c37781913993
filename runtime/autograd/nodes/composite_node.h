// A composite with a `backward`: its body runs without recording, and one node stands for all of
// it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/autograd/nodes/grad_mode.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/random.h"

namespace gs {

// The base of such an op's node. A rule often computes a part of the body again, so it runs under
// the `auto_cast` that the body ran under, and draws the random numbers that the body drew.
class CompositeNode : public Node {
 public:
  explicit CompositeNode(const char* op);

  // Registers the next result. An absent one keeps its position, and never gets a gradient.
  void add_result(const Tensor& result);
  void add_result(const TensorList& results);
  // Like that of `Node`, but it skips an absent result, which then comes back undefined.
  void save_output(size_t output, const Tensor& value) {
    if (value.defined()) Node::save_output(output, value);
  }

 protected:
  // Lives while one rule runs.
  class RuleScope {
   public:
    RuleScope(CompositeNode& node, Gradients& grads);

    // Like those of `Gradients`. The engine's sums are kept from `auto_cast`.
    void give(size_t input, Tensor gradient) const;
    void give(size_t first, size_t count, TensorList gradients) const;

   private:
    Gradients* grads_;
    Interceptor* auto_cast_;
    RandomTape tape_;
    std::optional<InterceptorScope> casting_;
  };

  // The gradient of an optional result. It is undefined if the result was absent.
  Tensor optional_gradient(Gradients& grads, size_t result) const;

 private:
  friend class UnrecordedBody;

  std::unique_ptr<Interceptor> auto_cast_;
  std::vector<RandomState> draws_;
  std::vector<size_t> absent_results_;
};

// Lives while the body of such an op runs, and turns recording off.
class UnrecordedBody {
 public:
  // `node` is null if the call records nothing.
  UnrecordedBody(const OpInfo& op, CompositeNode* node);

  // Notes the op's argument number `index`, before the body runs.
  void note_input(size_t index, const Tensor& input);
  void note_input(size_t index, const TensorList& inputs);
  // Throws if the body has written to an input that needs a gradient, since no node knows of that.
  void check_inputs_unchanged() const;
  // Makes a result a tensor of its own, with no base and no history. It is copied if it shares
  // memory with an input or an earlier result, whose history would not follow a write to it.
  void separate(Tensor& result);
  void separate(TensorList& results);

 private:
  struct Watched {
    size_t index;
    Tensor input;
    uint64_t version;
  };

  const OpInfo* op_;
  bool was_recording_ = is_grad_enabled();
  NoGrad no_grad_;
  std::optional<RandomTape> tape_;
  SmallVector<const Storage*, 4> taken_;
  SmallVector<Watched, 4> watched_;
};

}  // namespace gs
