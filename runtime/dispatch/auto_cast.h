// Automatic mixed precision: casts each op's inputs as the `amp` field of its entry says.
#pragma once

#include <map>
#include <memory>

#include "runtime/dispatch/interceptor.h"

namespace gs {

// Only the newest one acts, so an inner one that is not enabled turns an outer one off.
class AutoCast final : public Interceptor {
 public:
  struct Options {
    bool enabled = true;
    DType dtype = DType::Float16;  // Or bfloat16.
    // Whether the `follow` ops are left to promote their inputs. If not, they count as `low`.
    bool promotes = true;
    std::map<const OpInfo*, Amp> classes = {};  // In place of the entries' own.
  };

  explicit AutoCast(Options options);
  // The one that acts on this thread, or null.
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
