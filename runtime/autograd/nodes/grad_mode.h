// Whether ops on this thread record history.
#pragma once

#include <utility>

namespace gs {
namespace detail {
extern thread_local constinit bool records_history [[gnu::tls_model("initial-exec")]];
}

inline bool is_grad_enabled() { return detail::records_history; }
inline void set_grad_enabled(bool enabled) { detail::records_history = enabled; }

// Turns the recording of history on or off on this thread, for as long as it lives.
class GradMode {
 public:
  explicit GradMode(bool enabled) : outer_(std::exchange(detail::records_history, enabled)) {}
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode() { set_grad_enabled(outer_); }

 private:
  bool outer_;
};

struct NoGrad : GradMode {
  NoGrad() : GradMode(false) {}
};

}  // namespace gs
