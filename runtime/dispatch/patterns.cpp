#include "runtime/dispatch/patterns.h"

#include <algorithm>

#include "runtime/base/message.h"
#include "runtime/dispatch/inner_call.h"

namespace gs {
namespace {

// Works out the size of each named axis from a call's tensors, and checks that they all agree.
class Matcher {
 public:
  Matcher(const OpInfo& op, const Patterns& patterns) : op_(op), patterns_(patterns) {
    sizes_.fill(kUnknown);
  }

  void give(size_t axis, int64_t size) {
    if (size < 0) fail<ValueError>("'{}' must not be negative, got {}", name(axis), size);
    sizes_[axis] = size;
  }

  void add(const ArgInfo& arg, const Pattern& pattern, const Operand& operand) {
    const Input input{&arg, &pattern, operand.is_tensor() ? &operand.tensor().shape() : &no_axes_};
    if (!operand.is_tensor() && pattern.rank() > 0) {
      fail<TypeError>("{} must be a tensor of shape [{}], got a number", input_name(op_, arg),
                      pattern.text);
    }
    const Dims& shape = *input.shape;
    if (pattern.has_batch ? shape.size() < pattern.rank() : shape.size() != pattern.rank()) {
      fail_input(input, message("it needs {}{} ax{}s", pattern.has_batch ? "at least " : "",
                                pattern.rank(), pattern.rank() == 1 ? 'i' : 'e'));
    }
    const Dims leading(shape.begin(), shape.end() - pattern.rank());
    for (size_t i = 1; i <= std::min(leading.size(), batch_.size()); ++i) {
      const int64_t own = leading[leading.size() - i];
      const int64_t other = batch_[batch_.size() - i];
      if (own == other || own == 1 || other == 1) continue;
      fail_input(input, message("its leading axes {} do not broadcast with the {} of the inputs "
                                "before it",
                                leading, batch_));
    }
    batch_ = broadcast_shapes(batch_, leading);
    inputs_.push_back(input);
  }

  LoopShape solve() {
    // A split axis gives the size of one factor once the others are known, so this may take rounds.
    // In the last, an empty axis gives a factor the size 0 even if another factor is empty.
    for (bool found = true; found;) {
      found = visit_dims(false) || visit_dims(true);
    }
    if (batch_.size() + patterns_.names.size() > kMaxRank) {
      fail<ValueError>("the leading axes and the named ones are over {} together", kMaxRank);
    }
    LoopShape loops{batch_, Dims(batch_.size(), 0), &patterns_};
    for (size_t axis = 1; axis <= patterns_.names.size(); ++axis) {
      // Only an optional input that is absent can have left a size unknown.
      loops.sizes.push_back(sizes_[axis] == kUnknown ? 1 : sizes_[axis]);
      loops.axis_of.push_back(static_cast<int64_t>(axis));
    }
    checked_numel(loops.sizes);
    return loops;
  }

 private:
  static constexpr int64_t kUnknown = -1;

  struct Input {
    const ArgInfo* arg;
    const Pattern* pattern;
    const Dims* shape;
  };

  const char* name(size_t axis) const { return patterns_.names[axis - 1]; }

  [[noreturn]] void fail_input(const Input& input, const std::string& cause) const {
    fail<ValueError>("{} has shape {}, which does not fit [{}]: {}", input_name(op_, *input.arg),
                     *input.shape, input.pattern->text, cause);
  }

  // Says where the sizes of a dim's named factors came from, as in " (h is 4 in 'c')".
  std::string origins(const Input& input, size_t dim) const {
    std::string text;
    for (const Pattern::Factor& factor : input.pattern->factors()) {
      if (factor.dim != dim || factor.axis == 0 || sizes_[factor.axis] == kUnknown) continue;
      text += message("{}{} is {}", text.empty() ? ", as " : " and ", name(factor.axis),
                      sizes_[factor.axis]);
      if (const Input* from = origins_[factor.axis]) {
        text += message(" in {} of shape {}", input_name(op_, *from->arg), *from->shape);
      }
    }
    return text;
  }

  // Returns whether it has found a new size.
  bool visit_dim(const Input& input, size_t dim, bool guesses) {
    const size_t position = input.shape->size() - input.pattern->rank() + dim;
    const int64_t size = (*input.shape)[position];
    int64_t known = 1;
    size_t unknown = 0;
    for (const Pattern::Factor& factor : input.pattern->factors()) {
      if (factor.dim != dim) continue;
      const int64_t each = factor.axis == 0 ? factor.components : sizes_[factor.axis];
      if (each != kUnknown) {
        if (__builtin_mul_overflow(known, each, &known)) known = INT64_MAX;
      } else if (std::exchange(unknown, factor.axis) != 0) {
        return false;
      }
    }
    if (unknown == 0 || known == 0 ? size != known : size % known != 0) {
      fail_input(input, message("axis {} must {} {}{}", position,
                                unknown == 0 || known == 0 ? "have size" : "be a multiple of",
                                known, origins(input, dim)));
    }
    if (unknown == 0 || (known == 0 && !guesses)) return false;
    sizes_[unknown] = known == 0 ? 0 : size / known;
    origins_[unknown] = &input;
    return true;
  }

  bool visit_dims(bool guesses) {
    bool found = false;
    for (const Input& input : inputs_) {
      for (size_t dim = 0; dim < input.pattern->rank(); ++dim) {
        found |= visit_dim(input, dim, guesses);
      }
    }
    return found;
  }

  const OpInfo& op_;
  const Patterns& patterns_;
  const Dims no_axes_;
  SmallVector<Input, 8> inputs_;
  Dims batch_;
  std::array<int64_t, kMaxNamedAxes + 1> sizes_{};
  std::array<const Input*, kMaxNamedAxes + 1> origins_{};
};

}  // namespace

size_t Pattern::component_count() const {
  size_t count = 1;
  for (const Factor& factor : factors()) count *= factor.axis == 0 ? factor.components : 1;
  return count;
}

Axes Pattern::axes() const {
  Axes found = has_batch ? 1 : 0;
  for (const Factor& factor : factors()) found |= factor.axis == 0 ? 0 : 1U << factor.axis;
  return found;
}

int64_t LoopShape::length(size_t axis) const { return numel_of(along(1U << axis)); }

Dims LoopShape::along(Axes axes) const {
  Dims shape = sizes;
  for (size_t loop = 0; loop < shape.size(); ++loop) {
    if ((axes >> axis_of[loop] & 1) == 0) shape[loop] = 1;
  }
  return shape;
}

int64_t LoopShape::size_of(const Pattern::Factor& factor) const {
  if (factor.axis == 0) return factor.components;
  return sizes[sizes.size() - patterns->names.size() + factor.axis - 1];
}

Dims LoopShape::shape_of(size_t tensor) const {
  const Pattern& own = pattern(tensor);
  const size_t leading = own.has_batch ? sizes.size() - patterns->names.size() : 0;
  Dims shape(sizes.begin(), sizes.begin() + leading);
  for (const Pattern::Factor& factor : own.factors()) {
    if (leading + factor.dim == shape.size()) shape.push_back(1);
    shape.back() *= size_of(factor);
  }
  return shape;
}

Array LoopShape::view(const Array& array, size_t tensor, size_t component) const {
  const Pattern& own = pattern(tensor);
  const size_t leading = array.ndim() - own.rank();
  Geometry view{Dims(leading + patterns->names.size(), 1), {}, array.geometry().offset};
  view.strides = Dims(view.shape.size(), 0);
  std::copy_n(array.shape().begin(), leading, view.shape.begin());
  std::copy_n(array.strides().begin(), leading, view.strides.begin());
  int64_t stride = 0;
  for (size_t i = own.factor_count; i-- > 0;) {
    const Pattern::Factor& factor = own.all_factors[i];
    if (i + 1 == own.factor_count || own.all_factors[i + 1].dim != factor.dim) {
      stride = array.strides()[leading + factor.dim];
    }
    if (factor.axis == 0) {
      view.offset += static_cast<int64_t>(component % factor.components) * stride;
      component /= factor.components;
    } else {
      view.shape[leading + factor.axis - 1] = size_of(factor);
      view.strides[leading + factor.axis - 1] = stride;
    }
    stride *= size_of(factor);
  }
  return {array, view};
}

Patterned::Patterned(const OpInfo& op, std::initializer_list<Operand> operands,
                     const Patterns& patterns, std::initializer_list<GivenSize> given)
    : promoted_(op, operands, /*broadcasts=*/false) {
  Matcher matcher(op, patterns);
  for (const GivenSize& each : given) matcher.give(each.axis, each.size);
  const Operand* operand = operands.begin();
  const Pattern* pattern = patterns.of_tensors.data();
  for (const ArgInfo& arg : op.args) {
    if (arg.type == ArgType::Tensor && operand->defined()) matcher.add(arg, *pattern, *operand);
    if (arg.type == ArgType::Tensor) ++pattern;
    if (arg.type == ArgType::Tensor || arg.type == ArgType::Scalar) ++operand;
  }
  loops_ = matcher.solve();
}

}  // namespace gs
