#include "runtime/base/call_site.h"

#include <set>

#include "runtime/base/fork_safe_mutex.h"
#include "runtime/base/message.h"

namespace gs {

thread_local constinit const char* detail::outer_op [[gnu::tls_model("initial-exec")]] = nullptr;

std::string to_string(const CallSite& site) {
  return site.line == 0 ? site.op : message("{} at {}", site.op, describe_line(site.line));
}

const char* intern_name(std::string_view name) {
  static constinit ForkSafeMutex mutex;
  static auto* const names = new std::set<std::string, std::less<>>;
  const std::lock_guard lock(mutex);
  const auto found = names->find(name);
  return (found != names->end() ? found : names->emplace(name).first)->c_str();
}

}  // namespace gs
