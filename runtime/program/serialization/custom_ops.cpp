#include "runtime/program/serialization/custom_ops.h"

#include <algorithm>
#include <cctype>

namespace gs::program {
namespace {

bool calls(std::string_view entry, std::string_view name) {
  for (size_t at = entry.find(name); at != std::string_view::npos; at = entry.find(name, at + 1)) {
    const auto before = static_cast<unsigned char>(at > 0 ? entry[at - 1] : ' ');
    const size_t after = entry.find_first_not_of(' ', at + name.size());
    const bool starts_word = std::isalnum(before) == 0 && before != '_' && before != '.';
    if (starts_word && after != std::string_view::npos && entry[after] == '(') return true;
  }
  return false;
}

bool is_like(const OpInfo* op, const StoredOp& stored, SameEntries same) {
  return op != nullptr &&
         (op->entry == stored.entry || (same != nullptr && same(stored.entry, op->entry)));
}

}  // namespace

std::vector<const OpInfo*> callees_of(const OpInfo& op) {
  const std::vector<const OpInfo*> candidates = all_ops(op.registry);
  std::vector<const OpInfo*> found{&op};
  for (size_t i = 0; i < found.size(); ++i) {
    for (const OpInfo* each : candidates) {
      const bool is_new = std::find(found.begin(), found.end(), each) == found.end();
      if (is_new && calls(found[i]->entry, each->name)) found.push_back(each);
    }
  }
  found.erase(found.begin());
  return found;
}

const OpInfo* find_custom(const StoredOp& wanted, const std::vector<StoredOp>& callees,
                          std::string_view registry, SameEntries same) {
  const OpInfo* found = nullptr;
  for (const OpInfo* op : ops_named(wanted.name)) {
    const auto is_there = [&](const StoredOp& callee) {
      return is_like(find_op(callee.name, op->registry), callee, same);
    };
    if (!is_like(op, wanted, same) || !std::all_of(callees.begin(), callees.end(), is_there)) {
      continue;
    }
    if (found == nullptr || op->registry == registry) found = op;
  }
  return found;
}

}  // namespace gs::program
