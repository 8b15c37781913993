// Automatic mixed precision: casts each op's inputs as the `amp` field of its entry says.
#pragma once

#include <map>
#include <memory>

#include "runtime/dispatch/interceptor.h"

namespace gs {

// The interceptor behind `auto_cast`. Only the innermost one acts, so an inner one that is not
// enabled turns an outer one off.
class AutoCast final : public Interceptor {
 public:
  struct Options {
    bool enabled = true;
    DType dtype = DType::Float16;  // The low precision: float16 or bfloat16.
    // Whether the `follow` ops are left to promote their inputs. If not, they count as `low`.
    bool promotes = true;
    // These override the `amp` fields of the ops' entries.
    std::map<const OpInfo*, Amp> classes = {};
  };

  explicit AutoCast(Options options);
  // Returns the innermost one on this thread, or null.
  static std::shared_ptr<AutoCast> current();
  const Options& options() const { return options_; }

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  bool sees_backward() const override { return false; }
  bool changes_arguments() const override { return true; }

 private:
  Amp class_of(const OpInfo& op) const;

  Options options_;
};

}  // namespace gs
