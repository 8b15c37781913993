// Builtins: the instructions that are not ops, such as reading a size, a guard or `backward`. Each
// has an op's descriptor. Stored programs hold their names and their arguments' names, so those
// cannot change.
#pragma once

#include "runtime/base/error.h"
#include "runtime/dispatch/op.h"

namespace gs::program {

// Thrown when a run meets a size or a value for which the traced code might have taken another
// path.
class GuardFailure : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

inline constexpr std::string_view kBuiltinRegistry = "program";

// A builtin is the only kind of descriptor without a registry entry.
inline bool is_builtin(const OpInfo& op) { return op.entry == nullptr; }
// Returns null if no builtin has this name.
const OpInfo* find_builtin(std::string_view name);
// Whether a run can fail a guard at this op: by GuardFailure, or by a changed number of results.
bool is_guard(const OpInfo& op);

// Reads the flag that `builtins::expect_flag` tests.
bool flag_of(const Tensor& x, std::string_view name);

// Whether a tensor in this argument is stored in the program itself, and not read from a slot.
bool is_literal(const OpInfo& op, size_t argument);

// Encodes a place as an argument. The default place becomes None, which means the default at the
// time of the run.
Value place_argument(Place place);

namespace builtins {

// These take (x) and return numbers: the size of each axis, the elements of an integer vector, and
// the only element.
extern const OpInfo sizes, items, item;
// Takes (left, operation, right), and returns what `calculate` does.
extern const OpInfo number;
// Takes (left, relation, right, outcome), and guards that `compare` gives that outcome.
extern const OpInfo expect;
// These take (x, expected), and guard that property of `x`. An expected size may be kAnySize.
extern const OpInfo expect_shape, expect_strides, expect_values;
// Takes (x, name, flag), and guards "is_contiguous", "is_leaf" or "stop_gradient".
extern const OpInfo expect_flag;

// Takes (value, place, stop_gradient), and returns a new copy of the value in each run.
extern const OpInfo constant;
// These take (x, dtype, place). `to_tensor` copies without history, and takes "" for the place of
// `x`. `to` is differentiable.
extern const OpInfo to_tensor, to;
// `set_value` takes (x, value), and `setitem` takes (x, value, arrays, axes, in_front).
extern const OpInfo set_value, setitem;

// The first two take (x), the next two (x, flag), and `set_grad` takes (x, grad).
extern const OpInfo get_grad, retain_grads;
extern const OpInfo set_stop_gradient, clear_grad;
extern const OpInfo set_grad;
// Both take (outputs, seeds, retain_graph, create_graph). `grad` then takes (inputs, allow_unused,
// no_grad_vars).
extern const OpInfo backward, grad;
// Takes (x, sources, name), and copies the result of a PyLayer. A backward pass through the copy
// throws, since a program cannot hold the layer's Python code.
extern const OpInfo py_layer_result;

}  // namespace builtins
}  // namespace gs::program
