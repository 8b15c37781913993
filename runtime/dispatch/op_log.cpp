// With GRADSMITH_LOG=debug, logs every op call with its arguments.
#include "runtime/base/log.h"
#include "runtime/dispatch/interceptor.h"

namespace gs {
namespace {

class OpLog final : public Interceptor {
 public:
  Values intercept(const OpInfo& op, Values args, const Continuation& next) override {
    std::string text = std::string(op.name) + "(";
    for (size_t i = 0; i < args.size(); ++i) {
      text += std::string(i > 0 ? ", " : "") + op.args[i].name + "=" + to_string(args[i]);
    }
    text += ")";
    if (const LineId line = current_line(); line != 0) text += " at " + describe_line(line);
    log::debug(text);
    return next(std::move(args));
  }
};

[[maybe_unused]] const bool is_logging = [] {
  if (!log::is_debug_on()) return false;
  set_process_interceptor(new OpLog);
  return true;
}();

}  // namespace
}  // namespace gs
