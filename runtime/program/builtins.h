// The instructions that are no ops: what Python does with tensors and sizes between two ops.
// Stored programs hold their names and those of their arguments.
#pragma once

#include "runtime/base/error.h"
#include "runtime/dispatch/op.h"

namespace gs::program {

// The program has met a size or a value for which the recorded code might have gone another way.
class GuardFailure : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

inline constexpr std::string_view kBuiltinRegistry = "program";

// No registry has an entry for one.
inline bool is_builtin(const OpInfo& op) { return op.entry == nullptr; }
// Null if there is none.
const OpInfo* find_builtin(std::string_view name);
// Whether it may throw GuardFailure, or give another number of results than it did before.
bool is_guard(const OpInfo& op);

// What `builtins::expect_flag` tests.
bool flag_of(const Tensor& x, std::string_view name);

// Whether a tensor in this argument is part of the program, and not a value of a run.
bool is_literal(const OpInfo& op, size_t argument);

// A place as an argument, for which None stands for the default one at the time of the run.
Value place_argument(Place place);

namespace builtins {

// (x): a number for each axis; for each element of an integer vector; for its one element.
extern const OpInfo sizes, items, item;
// (left, operation, right)
extern const OpInfo number;
// (left, relation, right, outcome)
extern const OpInfo expect;
// (x, expected). A size may be kAnySize.
extern const OpInfo expect_shape, expect_strides, expect_values;
// (x, name, flag), for "is_contiguous", "is_leaf" and "stop_gradient".
extern const OpInfo expect_flag;

// (value, place, stop_gradient): a new copy in each run.
extern const OpInfo constant;
// (x, dtype, place): a copy without history; one with. The first has "" for the place of `x`.
extern const OpInfo to_tensor, to;
// (x, value); (x, value, arrays, axes, in_front)
extern const OpInfo set_value, setitem;

// (x); (x, flag); (x, grad)
extern const OpInfo get_grad, retain_grads;
extern const OpInfo set_stop_gradient, clear_grad;
extern const OpInfo set_grad;
// (outputs, seeds, retain_graph, create_graph), and then (inputs, allow_unused, no_grad_vars).
extern const OpInfo backward, grad;
// (x, sources, name): a result of a PyLayer, whose gradient a program does not have.
extern const OpInfo py_layer_result;

}  // namespace builtins
}  // namespace gs::program
