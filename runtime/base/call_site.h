// What errors say of a call: the op that the user called, and the line that called it.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/embedder.h"

namespace gs {

struct CallSite {
  const char* op = "";
  LineId line = 0;
};

// "op at file:line".
std::string to_string(const CallSite& site);

// A copy that lives as long as the process, for a name that is only known at run time.
const char* intern_name(std::string_view name);

namespace detail {
extern thread_local constinit const char* outer_op [[gnu::tls_model("initial-exec")]];
}

inline CallSite current_site(const char* op) {
  return {detail::outer_op != nullptr ? detail::outer_op : op, current_line()};
}

// A function that works through other ops. What they save and write goes by the outermost name.
class OuterCall {
 public:
  explicit OuterCall(const char* op) : outer_(detail::outer_op) {
    if (outer_ == nullptr) detail::outer_op = op;
  }
  OuterCall(const OuterCall&) = delete;
  OuterCall& operator=(const OuterCall&) = delete;
  ~OuterCall() { detail::outer_op = outer_; }

 private:
  const char* outer_;
};

}  // namespace gs
