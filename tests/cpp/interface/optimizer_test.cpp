#include <gradsmith/gradsmith.h>

#include <cmath>

#include "tests/cpp/harness/calculus.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {
namespace {

using optimizer::Adam;
using optimizer::AdamW;
using optimizer::SGD;

// The gradient of x * x / 2 is x.
void descend(optimizer::Optimizer& optimizer, const Tensor& x, int steps) {
  for (int step = 0; step < steps; ++step) {
    backward(x * x / 2);
    optimizer.step();
    optimizer.clear_grad();
  }
}

constexpr optimizer::AdamOptions kOptions{
    .learning_rate = 0.1, .beta1 = 0.8, .beta2 = 0.9, .epsilon = 0.01, .weight_decay = 0.5};

// Three steps by the paper's algorithm, with those options.
double adam_by_hand(double x, double penalty, double decay) {
  double m = 0;
  double v = 0;
  for (int step = 1; step <= 3; ++step) {
    const double g = x + penalty * x;
    m = 0.8 * m + 0.2 * g;
    v = 0.9 * v + 0.1 * g * g;
    const double deviation = std::sqrt(v / (1 - std::pow(0.9, step)));
    x -= 0.1 * (decay * x + m / (1 - std::pow(0.8, step)) / (deviation + 0.01));
  }
  return x;
}

TEST_CASE("SGD follows its rate and its decay, and updates a repeated parameter once") {
  const Tensor x = leaf({1, -2});
  SGD optimizer({x, x}, {.learning_rate = 0.25, .weight_decay = 1});
  descend(optimizer, x, 2);
  require_values(x, {0.25, -0.5});
  optimizer.set_lr(0.1);
  descend(optimizer, x, 1);
  require_values(x, {0.2, -0.4});
}

TEST_CASE("Adam's decay joins the gradient, and AdamW's does not") {
  const Tensor x = leaf({1, -2});
  Adam adam({x}, kOptions);
  descend(adam, x, 3);
  require_values(x, {adam_by_hand(1, 0.5, 0), adam_by_hand(-2, 0.5, 0)});

  const Tensor y = leaf({1, -2});
  AdamW adam_w({y}, kOptions);
  descend(adam_w, y, 3);
  require_values(y, {adam_by_hand(1, 0, 0.5), adam_by_hand(-2, 0, 0.5)});
}

TEST_CASE("Adam keeps its moments through a change of dtype, but not of shape") {
  const Tensor x = leaf({1});
  Adam adam({x}, kOptions);
  descend(adam, x, 2);
  set_tensor(x, cast(x, DType::Float16));
  descend(adam, x, 1);
  REQUIRE(std::abs(item(x).real() - adam_by_hand(1, 0.5, 0)) < 1e-3);
  set_tensor(x, leaf({1, -2}));
  descend(adam, x, 3);
  require_values(x, {adam_by_hand(1, 0.5, 0), adam_by_hand(-2, 0.5, 0)});
}

TEST_CASE("a step skips a frozen parameter, and one with no gradient") {
  const Tensor frozen = leaf({1});
  const Tensor unused = leaf({2});
  AdamW optimizer({frozen, unused}, kOptions);
  backward(frozen * 3);
  set_stop_gradient(frozen, true);
  optimizer.step();
  require_values(concat({frozen, unused}), {1, 2});
}

TEST_CASE("an optimizer refuses bad parameters and settings") {
  const Tensor x = leaf({1});
  REQUIRE_THROWS_WITH(SGD(TensorList()), "SGD: 'parameters' is empty");
  REQUIRE_THROWS_AS(SGD({x, Tensor()}), TypeError);
  REQUIRE_THROWS_AS(SGD({zeros({1}, DType::Float8E5M2)}), TypeError);
  REQUIRE_THROWS_WITH(Adam({x, x * 2}), "Adam: parameter 1 is the result of an op, not a leaf");
  REQUIRE_THROWS_WITH(AdamW({x}, {.beta2 = 1}),
                      "AdamW: 'beta2' must be at least 0 and less than 1, got 1");
  SGD optimizer({x});
  REQUIRE_THROWS_AS(optimizer.set_lr(NAN), ValueError);
  REQUIRE(optimizer.get_lr() == 0.001);
}

TEST_CASE("a step is refused whole if a parameter has been given a history") {
  const Tensor x = leaf({1});
  const Tensor frozen = zeros({1}, DType::Float64);
  SGD optimizer({x, frozen});
  backward(x * 3);
  frozen += x;
  REQUIRE_THROWS_AS(optimizer.step(), RuntimeError);
  require_values(x, {1});
}

}  // namespace
}  // namespace gs::testing
