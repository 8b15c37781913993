// What a wrapper does once a call has failed. None of it runs for a call that succeeds.
//
// If the arguments do not fit the op's signature, the package's `_op_spellings.py` tries the op's
// other spellings, such as `zeros(2, 3)`. If a composite fails, `_composite_errors.py` adds the
// caller's arguments to the message. `arguments.h` declares the two entry points, for the wrappers.
#pragma once

#include <string>
#include <string_view>

#include "python/native/base/object.h"
#include "runtime/base/error.h"
#include "runtime/dispatch/op.h"

namespace gs::python {

// The arguments of a call, borrowed from its caller. `self` is null for a function.
struct VectorCall {
  PyObject* self;
  PyObject* const* args;
  Py_ssize_t count;
  PyObject* keywords;
};

// Thrown when the number or the keywords of a call's arguments do not fit the op's parameters.
struct UnmatchedCall : TypeError {
  UnmatchedCall(std::string text, const VectorCall& unmatched)
      : TypeError(std::move(text)), call(unmatched) {}

  VectorCall call;
};

// The name of the parameter for which `keyword` is an alias, as "axis" for "dim", or else "".
std::string_view aliased_parameter(const OpInfo& op, std::string_view keyword);

}  // namespace gs::python
