// Lets Python's collector free cycles that run through a graph and back by way of a callback.
//
// A tensor reports the callbacks that it alone leads to. That is not enough here:
//
//   h.register_hook(self.hook)
//   self.a, self.b = h + 1, h * 2      self -> a, b -> the node of h -> the hook -> self
//
// Neither `a` nor `b` may report the hook, since the other could outlive it. So before a
// collection, a search from the callbacks finds the tensors that only garbage refers to. For that
// collection they form a group: each reports the group, the group reports each, and together they
// report the callbacks that they lead to. If any of them turns out to be alive, so are all of
// those callbacks, and so a mistake of the search can only keep garbage.
#pragma once

#include <list>

#include "python/native/base/object.h"

namespace gs::python {

// The object that a callback of a graph holds. The search starts from all of these.
class HeldByGraph {
 public:
  explicit HeldByGraph(PyObject* object);
  HeldByGraph(const HeldByGraph&) = delete;
  HeldByGraph& operator=(const HeldByGraph&) = delete;
  ~HeldByGraph();

  const Object& object() const { return object_; }
  void replace(Object object) { object_ = std::move(object); }
  // The number of searches that had been made before it.
  size_t birth() const { return birth_; }

 private:
  Object object_;
  size_t birth_;
  std::list<const HeldByGraph*>::iterator entry_;
};

// The part of a tensor's `tp_traverse` that goes through its graph.
int traverse_graph(PyObject* tensor, visitproc visit, void* arg);

}  // namespace gs::python
