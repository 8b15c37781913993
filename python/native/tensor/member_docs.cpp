#include "python/native/tensor/member_docs.h"

#include <algorithm>
#include <array>
#include <deque>
#include <string>

namespace gs::python {
namespace {

constexpr auto kDocs = std::to_array<MemberDoc>({
#include "python/native/member_docs.inc"
});

}  // namespace

const MemberDoc* find_member_doc(std::string_view name) {
  const auto* const found = std::ranges::find(kDocs, name, &MemberDoc::name);
  return found != kDocs.end() ? found : nullptr;
}

const char* builtin_doc(std::string_view name) {
  static auto* const joined = new std::deque<std::string>;
  const MemberDoc* const doc = find_member_doc(name);
  return doc != nullptr ? joined->emplace_back(std::string(doc->header) + doc->text).c_str()
                        : nullptr;
}

}  // namespace gs::python
