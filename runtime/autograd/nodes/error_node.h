// A history for a tensor whose true one is unknown. A pass that needs it is refused, not misled.
#pragma once

#include <span>
#include <string>

#include "runtime/autograd/nodes/node.h"

namespace gs {

// `sources` are what the tensor may depend on: a pass that wants none of them is not concerned.
Edge refusing_edge(const Tensor& tensor, std::span<const Edge> sources, std::string reason);

}  // namespace gs
