// Tracks the backward passes that are running on this thread, so that a hook can defer work to the
// end of `backward`.
#pragma once

#include <functional>
#include <vector>

namespace gs {

// Lives for the length of one call of `backward` or `grad`.
class BackwardScope {
 public:
  // A deferred function. If the pass failed, `completed` is false and its exceptions are dropped.
  using Ending = std::function<void(bool completed)>;

  explicit BackwardScope(bool fills_grads);
  BackwardScope(const BackwardScope&) = delete;
  BackwardScope& operator=(const BackwardScope&) = delete;
  ~BackwardScope();

  // Whether the innermost pass is a `backward`, and not a `grad`.
  static bool fills_grads();
  // Defers a function to the end of the outermost `backward`, since a hook or a PyLayer may have
  // started an inner one. Throws RuntimeError if none is running.
  static void after_backward(Ending ending);

  // Runs the deferred functions after a pass that succeeded.
  void complete();

 private:
  Ending take_ending();

  BackwardScope* outer_;
  bool fills_grads_;
  std::vector<Ending> endings_;
};

}  // namespace gs
