// Who holds what in a graph, for a host whose collector must see through it to the user's code.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/autograd/nodes/node.h"

namespace gs {

// The counted objects that can lie between a tensor and a callback.
using GraphObject = std::variant<const TensorImpl*, const Node*, const Callback*>;

const Counted& counted(GraphObject object);
// Appends an object once for each reference to it that ends when `holder` does.
void list_references(GraphObject holder, std::vector<GraphObject>& held);

// The callbacks that would be freed with these handles, because nothing else leads to them.
// It gives up on what lies beyond `most_objects`.
std::vector<const Callback*> callbacks_owned_by(std::span<const TensorImpl* const> handles,
                                                size_t most_objects);
// Looks only at the nearest nodes, or each run of a collector would walk the whole graph.
std::vector<const Callback*> callbacks_owned_by(const Tensor& tensor);

}  // namespace gs
