// Seeing or changing every op call of a thread, and calling an op by its name.
#pragma once

#include "runtime/dispatch/auto_cast.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/dispatch/nan_check.h"

namespace gs {

using gs::Continuation;      // The rest of an intercepted call: later interceptors, then the op.
using gs::Interceptor;       // Subclass it, and override `intercept`.
using gs::InterceptorScope;  // Activates an interceptor on this thread, for as long as it lives.
using gs::Suspension;        // Hides calls from the interceptors, for as long as it lives.

using gs::AutoCast;  // The interceptor for automatic mixed precision.
using gs::NanCheck;  // The interceptor that throws at the first op which gives a NaN.

using gs::call;     // Runs an op on boxed arguments.
using gs::find_op;  // The descriptor of the op that has this name, or null.
using gs::OpInfo;   // An op's descriptor: its name, arguments and other facts from its entry.
using gs::Value;    // A boxed argument or result.
using gs::Values;

}  // namespace gs
