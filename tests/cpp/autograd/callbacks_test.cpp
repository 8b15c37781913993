// Hooks, custom gradients, recomputation and the modes, from C++ alone.
#include <gradsmith/gradsmith.h>

#include <cmath>

#include "runtime/autograd/nodes/ownership.h"
#include "tests/cpp/harness/calculus.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {
namespace {

struct Doubler final : GradientHook {
  Tensor apply(const Tensor& gradient) override { return multiply(gradient, 2); }
};

TEST_CASE("a hook changes the gradient that flows on and the one that is retained") {
  const Tensor x = leaf({1, 2});
  const Tensor h = multiply(x, 3);
  register_hook(h, make_ref<Doubler>());
  retain_grads(h);
  backward(multiply(h, 5));
  require_values(grad_of(h), {10, 10});
  require_values(grad_of(x), {30, 30});
}

TEST_CASE("a tensor owns the callbacks that nothing else leads to") {
  Tensor h = exp(leaf({1}));
  register_hook(h, make_ref<Doubler>());
  const Tensor y = add(sin(h), cos(h));
  CHECK(callbacks_owned_by(h).empty());
  CHECK(callbacks_owned_by(y).empty());
  h = Tensor();
  CHECK(callbacks_owned_by(y).size() == 1);
}

TEST_CASE("a custom function has derivatives of every order through its saved input") {
  struct Cube final : CustomFunction {
    explicit Cube(Tensor input) : x(std::move(input)) {}
    Results forward() override { return {{pow(x, 3)}, {{x, x.inplace_version()}}}; }
    TensorList backward(TensorList gradients, const TensorList& saved) override {
      return {multiply(multiply(square(saved[0]), 3), gradients[0])};
    }
    Tensor x;
  };
  const Tensor x = leaf({2});
  const TensorList y = apply_custom("cube", make_ref<Cube>(x), {x});
  const TensorList slope = grad(y, {x}, {}, {.create_graph = true});
  require_values(slope[0], {12});
  require_values(grad(slope, {x})[0], {12});
}

TEST_CASE("a recomputed function runs once more for each pass") {
  struct Twice final : Recomputation {
    explicit Twice(Tensor input) : x(std::move(input)) {}
    TensorList run() override {
      ++runs;
      return {sin(sin(x))};
    }
    Tensor x;
    int runs = 0;
  };
  const Tensor x = leaf({1});
  const auto function = make_ref<Twice>(x);
  const TensorList y = function->start({x}, true);
  backward(y, {}, {.retain_graph = true});
  backward(y);
  CHECK(function->runs == 3);
  require_values(grad_of(x), {2 * std::cos(std::sin(1.0)) * std::cos(1.0)});
}

TEST_CASE("auto_cast follows each entry's class") {
  const Tensor x = ones({2, 2});
  AutoCast mode({.dtype = DType::BFloat16});
  const InterceptorScope scope(mode);
  const Tensor product = matmul(x, x);
  CHECK(product.dtype() == DType::BFloat16);
  CHECK(relu(product).dtype() == DType::BFloat16);
  CHECK(exp(product).dtype() == DType::Float32);
}

TEST_CASE("the NaN check stops a forward op and a gradient") {
  const Tensor flat = multiply(sqrt(leaf({0})), 0);
  NanCheck check;
  const InterceptorScope scope(check);
  CHECK_THROWS_AS(sqrt(leaf({-1})), RuntimeError);
  CHECK_THROWS_AS(backward(flat), RuntimeError);
}

}  // namespace
}  // namespace gs::testing
