// Matching the ops from `load_ops` that a stored program names to those that are loaded.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/dispatch/op.h"

namespace gs::program {

// Whether two entries, whose YAML differs, compute the same.
using SameEntries = bool (*)(std::string_view stored, std::string_view loaded);

struct StoredOp {
  std::string name;
  std::string entry;
};

// The other ops of its registry that an op's entry calls, at any depth.
std::vector<const OpInfo*> callees_of(const OpInfo& op);

// A loaded op that is like `wanted` and has the same callees, or null. A registry's label changes
// with the compiler and the library, so it only chooses among several. `same` may be null.
const OpInfo* find_custom(const StoredOp& wanted, const std::vector<StoredOp>& callees,
                          std::string_view registry, SameEntries same);

}  // namespace gs::program
