// Lets Python's garbage collector free cycles that run through a graph and back through a callback.
//
// Python cannot see nodes, so a tensor's `tp_traverse` reports the callbacks that the tensor alone
// leads to. That is not enough when two tensors share a node:
//
//   h.register_hook(self.hook)
//   self.a, self.b = h + 1, h * 2      self -> a, b -> the node of h -> the hook -> self
//
// Neither `a` nor `b` may report the hook as its own. If `a` did while the user still held `b`, the
// collector would clear `self`, which a backward pass from `b` needs. But if neither does, the hook
// looks as if something outside held it, and the cycle is never freed.
//
// So before a collection, a search from the callbacks finds the tensors that only garbage refers
// to. For that one collection they form a group. Each member reports the group, the group reports
// each member, and the first member reports the callbacks that they own together:
//
//   self -> a, b      a <-> group <-> b      a -> the hook -> self
//
// If any member turns out to be alive, then so are the group and all of those callbacks. A mistake
// of the search can therefore keep garbage, but never free a live object.
#pragma once

#include <list>

#include "python/native/base/object.h"

namespace gs::python {

// Owns the Python object of a callback in a graph. The search starts from all of these.
class HeldByGraph {
 public:
  explicit HeldByGraph(PyObject* object);
  HeldByGraph(const HeldByGraph&) = delete;
  HeldByGraph& operator=(const HeldByGraph&) = delete;
  ~HeldByGraph();

  const Object& object() const { return object_; }
  void replace(Object object) { object_ = std::move(object); }
  // How many searches had run when it was made. A young collection starts only from the newest.
  size_t birth() const { return birth_; }

 private:
  Object object_;
  size_t birth_;
  std::list<const HeldByGraph*>::iterator entry_;
};

// The part of a tensor's `tp_traverse` that goes through its graph.
int traverse_graph(PyObject* tensor, visitproc visit, void* arg);

}  // namespace gs::python
