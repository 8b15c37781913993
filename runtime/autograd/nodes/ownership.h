// Lists the references within a graph, so that the embedder's garbage collector can follow them
// from a tensor to the user's code. python/native/autograd/garbage_collection.h has a worked
// example.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/autograd/nodes/node.h"

namespace gs {

// The counted objects that can lie between a tensor and a callback.
using GraphObject = std::variant<const TensorImpl*, const Node*, const Callback*>;

const RefCounted& counted(GraphObject object);
// Appends to `held` each object that `holder` owns a reference to, once for each reference.
void list_references(GraphObject holder, std::vector<GraphObject>& held);

// The callbacks that would be freed with these handles, because nothing else leads to them. The
// search stops after `most_objects` objects, so it may miss some but never reports too many.
std::vector<const Callback*> callbacks_owned_by(std::span<const TensorImpl* const> handles,
                                                size_t most_objects);
// The callbacks that this tensor alone leads to. It searches only the nearest nodes, or else every
// garbage collection would walk the whole graph.
std::vector<const Callback*> callbacks_owned_by(const Tensor& tensor);

}  // namespace gs
