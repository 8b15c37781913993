#include <charconv>

#include "runtime/base/message.h"
#include "runtime/files/checksum.h"
#include "runtime/program/serialization/json.h"

namespace gs::program {
namespace {

// Every later version starts the same way, so that this one can tell it from damage.
constexpr std::string_view kStart = R"({"gradsmith_format": )";
constexpr std::string_view kEnd = "}\n";

std::string head_for(std::string_view content) {
  return message(R"({}{}, "checksum": "{:016x}", "content": )", kStart, kFormatVersion,
                 files::checksum(std::as_bytes(std::span(content))));
}

}  // namespace

std::string add_envelope(std::string_view content) {
  return head_for(content).append(content).append(kEnd);
}

std::string_view open_envelope(std::string_view text) {
  if (!text.starts_with(kStart)) fail<ValueError>("it is damaged, or is no gradsmith program");
  int64_t version = 0;
  std::from_chars(text.data() + kStart.size(), text.data() + text.size(), version);
  if (version > kFormatVersion) {
    fail<ValueError>("it has format version {}, and this gradsmith reads up to {}; upgrade it",
                     version, kFormatVersion);
  }
  const size_t head = head_for("").size();
  if (text.size() >= head + kEnd.size() && text.ends_with(kEnd)) {
    const std::string_view content = text.substr(head, text.size() - head - kEnd.size());
    if (text.starts_with(head_for(content))) return content;
  }
  fail<ValueError>("it is damaged: it was cut short or changed, and its checksum does not match");
}

void check_depth(std::string_view text) {
  size_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\') ++i;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if ((letter == ']' || letter == '}') && depth > 0) --depth;
    if ((letter == '[' || letter == '{') && ++depth > kMaxJsonDepth) {
      fail<ValueError>("it is nested more than {} deep", kMaxJsonDepth);
    }
  }
}

}  // namespace gs::program
