// The patterns of an entry's `shapes` key, and the loops that they give a call.
#pragma once

#include <array>
#include <initializer_list>
#include <span>

#include "runtime/dispatch/elementwise.h"

namespace gs {

// A set of an op's axes, with one bit for each. Axis 0 stands for all of the leading axes, `...`.
// The named axes follow from 1 on. An op without `shapes` has its row as axis 1.
using Axes = uint32_t;

// As in codegen/front/shapes.py.
inline constexpr size_t kMaxNamedAxes = 8;
inline constexpr size_t kMaxFactors = 12;

// A pattern such as `... t (2 h)`, which has the three factors `t`, `2` and `h`.
struct Pattern {
  struct Factor {
    uint8_t dim;         // The tensor's axis that it is a part of, counted from the end of `...`.
    uint8_t axis;        // A named axis, or 0 for components.
    uint8_t components;  // Their number.
  };

  std::span<const Factor> factors() const { return {all_factors.data(), factor_count}; }
  size_t rank() const { return factor_count == 0 ? 0 : factors().back().dim + 1U; }
  size_t component_count() const;
  Axes axes() const;

  const char* text;
  bool has_batch;
  size_t factor_count;
  std::array<Factor, kMaxFactors> all_factors;
};

struct Patterns {
  std::span<const char* const> names;   // Of axis 1, axis 2 and so on.
  std::span<const Pattern> of_tensors;  // For each tensor argument, and then for each result.
  size_t inputs;
};

// The loops of one call. Each has a size, and belongs to one of the op's axes. With `shapes` there
// is a loop for each leading axis, and then one for each name.
struct LoopShape {
  int64_t length(size_t axis) const;
  // The sizes, with 1 for each loop that is not in `axes`.
  Dims along(Axes axes) const;

  Dims sizes;
  Dims axis_of;
  const Patterns* patterns = nullptr;  // Null for an op without `shapes`.

  // The members below need `patterns`, into whose tensors `tensor` is an index.
  const Pattern& pattern(size_t tensor) const { return patterns->of_tensors[tensor]; }
  int64_t size_of(const Pattern::Factor& factor) const;
  // The shape of a result.
  Dims shape_of(size_t tensor) const;
  // One component of an array that fits its pattern, as a view that broadcasts to `sizes`.
  Array view(const Array& array, size_t tensor, size_t component) const;
};

// One call of a fused op with `shapes`, once its operands have been checked against them.
class Patterned {
 public:
  // The size of a named axis, as an int argument gives it.
  struct GivenSize {
    size_t axis;
    int64_t size;
  };

  // Takes the op's Tensor and Scalar arguments, in order.
  Patterned(const OpInfo& op, std::initializer_list<Operand> operands, const Patterns& patterns,
            std::initializer_list<GivenSize> given);

  const LoopShape& loops() const { return loops_; }
  DType dtype() const { return promoted_.dtype(); }
  Place place() const { return promoted_.place(); }
  Dims shape(size_t result) const { return loops_.shape_of(loops_.patterns->inputs + result); }
  Tensor allocate(DType dtype, size_t result) const {
    return Tensor::allocate(shape(result), dtype, place());
  }

 private:
  Elementwise promoted_;
  LoopShape loops_;
};

}  // namespace gs
