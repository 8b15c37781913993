// Activation checkpointing. The function is recorded as usual, and then its nodes drop the arrays
// that only they hold. A pass that needs those runs the function again and lends them its own.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/autograd/nodes/node.h"
#include "runtime/tensor/random.h"

namespace gs {

class Recomputation : public Callback {
 public:
  // Runs the function for the first time. Nothing may write to `arguments` before backward.
  TensorList start(const TensorList& arguments, bool replays_random);
  // Set by `start` if the function did something that must not happen twice. It then drops nothing.
  const std::string& side_effect() const { return side_effect_; }
  // Whether a second run is under way on this thread, and the node is from before it.
  static bool is_replaying_after(const Node& node);
  void check_arguments() const;

 protected:
  // The function's results.
  virtual TensorList run() = 0;

 private:
  friend class Recomputed;

  // A saved array that was dropped. The checksum catches a second run that differs in any way.
  struct Gap {
    uint32_t position;  // Among the node's saved values.
    Geometry geometry;
    DType dtype;
    Array checksum;
  };
  struct Step {
    const char* op;
    std::vector<Gap> gaps;
  };
  // For each step, an array for each gap.
  using Arrays = std::vector<ArrayList>;

  void open_gaps(const std::vector<Node*>& nodes);
  Arrays run_again();

  CallSite site_;
  std::string side_effect_;
  std::vector<Saved> arguments_;
  bool replays_random_ = true;
  std::vector<RandomState> random_;
  std::vector<Step> steps_;  // The nodes that saved something, oldest first.
};

// What one pass has computed again and has yet to use.
class Recomputed {
 public:
  // Fills a node's gaps for as long as it lives.
  class Loan {
   public:
    Loan(Recomputed& source, Node& node) {
      if (node.attachments() != nullptr) borrow(source, node);
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      if (node_ != nullptr) give_back();
    }

   private:
    void borrow(Recomputed& source, Node& node);
    void give_back() noexcept;

    Node* node_ = nullptr;
  };

 private:
  std::map<const Recomputation*, Recomputation::Arrays> arrays_;
};

}  // namespace gs
