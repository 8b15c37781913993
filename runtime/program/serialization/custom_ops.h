// Matching the ops from `load_ops` that a stored program names to those that are loaded.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/dispatch/op.h"

namespace gs::program {

// A function that says whether two entries with different YAML text compute the same thing.
using SameEntries = bool (*)(std::string_view stored, std::string_view loaded);

// A custom op as a stored program describes it: its name and the YAML text of its entry.
struct StoredOp {
  std::string name;
  std::string entry;
};

// The other ops of its registry that an op's entry calls, at any depth.
std::vector<const OpInfo*> callees_of(const OpInfo& op);

// Returns a loaded op whose entry matches `wanted` and whose callees match `callees`, or null. A
// registry's label changes with the compiler and the library, so `registry` only breaks ties. If
// `same` is null, entries must have identical text.
const OpInfo* find_custom(const StoredOp& wanted, const std::vector<StoredOp>& callees,
                          std::string_view registry, SameEntries same);

}  // namespace gs::program
