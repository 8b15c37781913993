// Gradients: asking for them, the backward pass, hooks and custom functions.
#pragma once

#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/hooks/custom_function.h"
#include "runtime/autograd/hooks/hooks.h"
#include "runtime/autograd/hooks/recompute.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/nodes/leaf.h"

namespace gs {

using gs::is_leaf;            // Whether no recorded op made the tensor.
using gs::requires_grad;      // The opposite of Python's `stop_gradient`.
using gs::set_stop_gradient;  // With `false`, asks for the tensor's gradient.

using gs::GradMode;  // Turns recording on or off on this thread, for as long as it lives.
using gs::is_grad_enabled;
using gs::NoGrad;  // The same as `GradMode(false)`.

using gs::backward;         // Adds to the gradient of each leaf that the outputs depend on.
using gs::BackwardOptions;  // `retain_graph`, `create_graph` and `allow_unused`.
using gs::clear_grad;       // Zeroes or removes a leaf's gradient.
using gs::grad;             // Returns the gradients of some inputs, and leaves `grad_of` alone.
using gs::grad_of;          // A leaf's gradient, which is undefined until a pass has reached it.
using gs::retain_grads;     // Makes a tensor that is not a leaf keep its gradient too.

using gs::apply_custom;    // Runs a `CustomFunction`, and records it as one node.
using gs::CustomFunction;  // Subclass it to write a function's gradient yourself.
using gs::GradientHook;    // Subclass it to see or replace a tensor's gradient.
using gs::make_ref;        // Makes a hook or a custom function, owned by a `Ref`.
using gs::Recomputation;   // Subclass it for gradient checkpointing.
using gs::Ref;
using gs::register_hook;

}  // namespace gs
