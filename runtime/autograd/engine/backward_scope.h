// The passes that this thread is in, for a hook whose work ends only when `backward` does.
#pragma once

#include <functional>
#include <vector>

namespace gs {

class PassScope {
 public:
  // Is told whether the pass was completed. If it was not, what this throws is dropped.
  using Ending = std::function<void(bool completed)>;

  explicit PassScope(bool fills_grads);
  PassScope(const PassScope&) = delete;
  PassScope& operator=(const PassScope&) = delete;
  ~PassScope();

  // Whether the innermost pass is a `backward`, and not a `grad`.
  static bool fills_grads();
  // For the end of the outermost `backward`, since a hook or a PyLayer may start an inner one.
  static void after_backward(Ending ending);

  void complete();

 private:
  Ending take_ending();

  PassScope* outer_;
  bool fills_grads_;
  std::vector<Ending> endings_;
};

}  // namespace gs
