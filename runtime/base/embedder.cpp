#include "runtime/base/embedder.h"

#include <unordered_map>
#include <vector>

#include "runtime/base/fork_safe_mutex.h"
#include "runtime/base/message.h"

namespace gs {

constinit EmbedderHooks embedder_hooks;

namespace {

struct Lines {
  std::unordered_map<std::string, LineId> ids;
  std::vector<std::string> texts{"an unknown line"};
};

constinit ForkSafeMutex mutex;

Lines& lines() {
  static auto* const table = new Lines;
  return *table;
}

}  // namespace

LineId intern_line(std::string_view file, int line) {
  const std::string text = message("{}:{}", file, line);
  const std::lock_guard lock(mutex);
  const auto [entry, added] =
      lines().ids.try_emplace(text, static_cast<LineId>(lines().texts.size()));
  if (added) lines().texts.push_back(text);
  return entry->second;
}

std::string describe_line(LineId id) {
  const std::lock_guard lock(mutex);
  return lines().texts.at(id);
}

}  // namespace gs
