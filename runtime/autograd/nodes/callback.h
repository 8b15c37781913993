// The base class of the user's code in a graph: hooks, custom functions and recomputed functions.
#pragma once

#include "runtime/base/ref.h"

namespace gs {

class Callback : public RefCounted {
 public:
  virtual ~Callback() = default;
  static void destroy(Callback* callback) noexcept { delete callback; }

  // The one object of the embedder that this callback owns, or null. The embedder's garbage
  // collector needs it to find cycles.
  virtual void* embedder_object() const { return nullptr; }
};

}  // namespace gs
