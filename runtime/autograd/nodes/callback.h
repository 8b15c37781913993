// Base of the user's code that a graph holds: hooks, custom gradients, recomputed functions.
#pragma once

#include "runtime/base/ref.h"

namespace gs {

class Callback : public Counted {
 public:
  virtual ~Callback() = default;
  static void destroy(Callback* callback) noexcept { delete callback; }

  // The one object of the embedding language that it owns, for that language's collector.
  virtual void* host_object() const { return nullptr; }
};

}  // namespace gs
