// Gradient checkpointing. The function is recorded as usual, and then its nodes drop the arrays
// that only they hold. A backward pass that needs those arrays runs the function again to restore
// them.
//
//   y = recompute(lambda x: x.sin().sin().exp(), x)
//
//   step  op   saves    after the first run
//   0     sin  x        kept, since the caller holds x
//   1     sin  sin(x)   dropped, leaving its geometry, dtype and checksum
//   2     exp  y        kept, since the caller holds y
//
// `y.sum().backward()` runs `exp` from what that node kept. At step 1 it finds a dropped array, and
// calls the function a second time, with the same random numbers. The new nodes match the old ones
// by order, so the new step 1 supplies sin(x), which must have the same checksum. The old node
// holds the array only while it runs, and the new graph is discarded. There is no inner backward
// pass, so hooks, `grad` and higher orders work as on any other graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/autograd/nodes/node.h"
#include "runtime/tensor/random.h"

namespace gs {

// One checkpointed call. A subclass supplies the function as `run`.
class Recomputation : public Callback {
 public:
  // Runs the function for the first time. Nothing may write to `arguments` before backward.
  TensorList start(const TensorList& arguments, bool replays_random);
  // Describes the first thing that the function did which must not happen twice, or is empty. If
  // there is such a side effect, no array is dropped.
  const std::string& side_effect() const { return side_effect_; }
  // Whether a second run is under way on this thread, and the node was made before that run began.
  static bool is_replaying_after(const Node& node);
  // Throws RuntimeError if an argument has been overwritten since the first run.
  void check_arguments() const;

 protected:
  // Calls the function, and returns its results.
  virtual TensorList run() = 0;

 private:
  friend class RecomputedArrays;

  // A saved array that was dropped. The checksum catches a second run that differs in any way.
  struct DroppedArray {
    uint32_t position;  // The index in the node's `saved()`.
    Geometry geometry;
    DType dtype;
    Array checksum;
  };
  // One node that saved something.
  struct Step {
    const char* op;
    std::vector<DroppedArray> dropped;
  };
  // The recomputed arrays, indexed by step and then like that step's `dropped`.
  using Arrays = std::vector<ArrayList>;

  void drop_saved_arrays(const std::vector<Node*>& nodes);
  Arrays run_again();

  CallSite site_;
  std::string side_effect_;
  std::vector<Saved> arguments_;
  bool replays_random_ = true;
  std::vector<RandomState> random_;
  std::vector<Step> steps_;  // The nodes that saved something, oldest first.
};

// The arrays that one backward pass has recomputed and has yet to use.
class RecomputedArrays {
 public:
  // Restores a node's dropped arrays for as long as it lives, running the function again if needed.
  class Scope {
   public:
    Scope(RecomputedArrays& source, Node& node) {
      if (node.attachments() != nullptr) restore(source, node);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (node_ != nullptr) drop_again();
    }

   private:
    void restore(RecomputedArrays& source, Node& node);
    void drop_again() noexcept;

    Node* node_ = nullptr;
  };

 private:
  std::map<const Recomputation*, Recomputation::Arrays> arrays_;
};

}  // namespace gs
