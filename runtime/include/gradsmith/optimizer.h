// SGD, Adam and AdamW, on the same fused kernels as Python's.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "ops.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/error.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/gpu.h"

namespace gs::optimizer {

class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  // Updates in place each trainable parameter that has a gradient.
  void step() {
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (!is_leaf(parameters_[index])) throw RuntimeError(about(index, "has become no leaf"));
    }
    const NoGrad no_grad;
    for (size_t index = 0; index < parameters_.size(); ++index) {
      const Tensor& parameter = parameters_[index];
      if (!requires_grad(parameter)) continue;
      if (const Tensor gradient = grad_of(parameter); gradient.defined()) {
        update(index, parameter, gradient);
      }
    }
  }

  // Makes each gradient read as zeros, or removes it, so that `step` skips its parameter.
  void clear_grad(bool set_to_zero = true) {
    for (const Tensor& parameter : parameters_) gs::clear_grad(parameter, set_to_zero);
  }

  double get_lr() const { return learning_rate_; }
  void set_lr(double value) { learning_rate_ = checked("learning_rate", value); }

 protected:
  // A parameter that is listed twice is updated once.
  Optimizer(const char* name, const TensorList& parameters, double learning_rate) : name_(name) {
    set_lr(learning_rate);
    if (parameters.empty()) throw ValueError(name_ + ": 'parameters' is empty");
    for (size_t index = 0; index < parameters.size(); ++index) {
      const Tensor& each = parameters[index];
      if (!each.defined()) throw TypeError(about(index, "is None, not a tensor"));
      if (!is_leaf(each)) throw ValueError(about(index, "is the result of an op, not a leaf"));
      if (is_float8(each.dtype())) throw TypeError(about(index, "is " + to_string(each.dtype())));
      const auto is_each = [&](const Tensor& other) { return other.is(each); };
      if (std::ranges::none_of(parameters_, is_each)) parameters_.push_back(each);
    }
  }

  double checked(const char* setting, double value,
                 double limit = std::numeric_limits<double>::infinity()) const {
    if (value >= 0 && value < limit) return value;
    throw ValueError(name_ + ": '" + setting + "' must be at least 0 and less than " +
                     to_string(Scalar(limit)) + ", got " + to_string(Scalar(value)));
  }

  size_t parameter_count() const { return parameters_.size(); }

 private:
  virtual void update(size_t index, const Tensor& parameter, const Tensor& gradient) = 0;

  std::string about(size_t index, const std::string& fault) const {
    return name_ + ": parameter " + std::to_string(index) + " " + fault;
  }

  std::string name_;
  TensorList parameters_;
  double learning_rate_ = 0;
};

struct SGDOptions {
  double learning_rate = 0.001;
  double weight_decay = 0;  // That multiple of a parameter joins its gradient.
};

class SGD final : public Optimizer {
 public:
  explicit SGD(const TensorList& parameters, const SGDOptions& options = {})
      : Optimizer("SGD", parameters, options.learning_rate),
        weight_decay_(checked("weight_decay", options.weight_decay)) {}

 private:
  void update(size_t /*index*/, const Tensor& parameter, const Tensor& gradient) override {
    static const OpInfo& op = *find_op("_sgd_");
    call(op, {parameter, gradient, get_lr(), weight_decay_});
  }

  double weight_decay_;
};

struct AdamOptions {
  double learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::optional<double> weight_decay = std::nullopt;  // 0 for Adam, and 0.01 for AdamW.
};

// Its weight decay joins the gradient, as SGD's does.
class Adam : public Optimizer {
 public:
  explicit Adam(const TensorList& parameters, const AdamOptions& options = {})
      : Adam("Adam", parameters, options, options.weight_decay.value_or(0), 0) {}

 protected:
  Adam(const char* name, const TensorList& parameters, const AdamOptions& options, double penalty,
       double decay)
      : Optimizer(name, parameters, options.learning_rate),
        beta1_(checked("beta1", options.beta1, 1)),
        beta2_(checked("beta2", options.beta2, 1)),
        epsilon_(checked("epsilon", options.epsilon)),
        penalty_(checked("weight_decay", penalty)),
        decay_(checked("weight_decay", decay)),
        moments_(parameter_count()) {}

 private:
  struct Moments {
    Tensor first;
    Tensor second;
    int64_t steps = 0;
  };

  void update(size_t index, const Tensor& parameter, const Tensor& gradient) final {
    static const OpInfo& op = *find_op("_adam_");
    Moments& moments = moments_[index];
    if (moments.steps > 0) moments.steps -= gpu::take_skipped_updates(moments.second.array());
    fit(moments, parameter);
    call(op, {parameter, gradient, moments.first, moments.second, moments.steps + 1, get_lr(),
              beta1_, beta2_, epsilon_, penalty_, 1 - get_lr() * decay_});
    ++moments.steps;
  }

  // Follows `set_tensor` to another dtype or place, and starts again after a change of shape.
  static void fit(Moments& moments, const Tensor& parameter) {
    const DType dtype = compute_dtype(parameter.dtype());
    if (moments.steps == 0 || moments.first.shape() != parameter.shape()) {
      moments = {ops::zeros_like(parameter, dtype), ops::zeros_like(parameter, dtype)};
    } else if (moments.first.dtype() != dtype || moments.first.place() != parameter.place()) {
      moments.first = Tensor(clone(moments.first.array(), dtype, parameter.place()));
      moments.second = Tensor(clone(moments.second.array(), dtype, parameter.place()));
    }
  }

  double beta1_, beta2_, epsilon_, penalty_, decay_;
  std::vector<Moments> moments_;
};

// Before each step, it shrinks a parameter by the learning rate times its weight decay.
class AdamW final : public Adam {
 public:
  explicit AdamW(const TensorList& parameters, const AdamOptions& options = {})
      : Adam("AdamW", parameters, options, 0, options.weight_decay.value_or(0.01)) {}
};

}  // namespace gs::optimizer
