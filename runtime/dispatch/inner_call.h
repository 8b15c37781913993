// Tells the op that the user called from the ops that a composite calls, for error messages.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/call_site.h"
#include "runtime/dispatch/op.h"

namespace gs {

// Whether `op` is running as a step of another op. An in-place variant counts as the op itself.
inline bool is_inner_call(const OpInfo& op) {
  if (detail::outer_op == nullptr) return false;
  const std::string_view outer = detail::outer_op;
  return outer != op.name && outer != std::string(op.name) + "_";
}

// How a message refers to a tensor argument. The user does not know the names of an inner op's.
inline std::string input_name(const OpInfo& op, const ArgInfo& arg) {
  return is_inner_call(op) ? "an input" : "'" + std::string(arg.name) + "'";
}

}  // namespace gs
