// A node that throws, for a tensor whose true history is unknown. A backward pass that needs that
// history then fails instead of giving a wrong gradient.
#pragma once

#include <span>
#include <string>

#include "runtime/autograd/nodes/node.h"

namespace gs {

// Returns a history for `tensor` that throws RuntimeError with `reason`. `sources` are the
// histories on which the tensor may depend. A `grad` that wants nothing behind them does not throw.
Edge error_edge(const Tensor& tensor, std::span<const Edge> sources, std::string reason);

}  // namespace gs
