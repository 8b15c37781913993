// What the generated tests cannot know: the values that the entries of ops.yaml are meant to give.
#include <cmath>

#include "ops.h"
#include "runtime/autograd/engine/engine.h"
#include "tests/cpp/harness/calculus.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {
namespace {

namespace own = strained::ops;

Tensor derivative(const Tensor& y, const Tensor& x) {
  return grad({y}, {x}, {}, {.create_graph = true})[0];
}

TEST_CASE("a formula has derivatives of every order") {
  // (x + 1)^3 + 2^x + pi at x = 1.
  const double ln2 = std::log(2.0);
  const Tensor x = leaf({1});
  Tensor y = own::power_series(x);
  require_values(y, {10 + M_PI});
  double power_of_ln2 = 1;
  for (const double cubic : {12, 12, 6, 0, 0}) {
    y = derivative(y, x);
    power_of_ln2 *= ln2;
    require_values(y, {cubic + 2 * power_of_ln2});
  }
}

TEST_CASE("a NaN in the branch not taken reaches no derivative") {
  const Tensor x = leaf({-2, 0});
  const Tensor first = derivative(own::root_or_line(x), x);
  const Tensor second = derivative(first, x);
  require_values(first, {12, 0});
  require_values(second, {-12, 0});
  require_values(derivative(second, x), {6, 6});
  require_values(grad({own::root_or_line(x)}, {x})[0], {12, 0});
}

TEST_CASE("a registry's own name wins over the library's") {
  require_values(own::calls_own_relu(leaf({2})), {8 + 2});
}

TEST_CASE("an op with several results gives each, and takes a gradient from either") {
  const Tensor x = leaf({3});
  const Tensor y = leaf({4});
  const auto [u, v] = own::rotate(x, y, M_PI / 2);
  require_values(u, {-4});
  require_values(v, {3});
  const TensorList gradients = grad({v}, {x, y});
  require_values(gradients[0], {1});
  require_values(gradients[1], {0});
  require_values(own::radius_squared(x, y), {25});
}

TEST_CASE("optional inputs and attributes choose the formula") {
  const Tensor x = leaf({2});
  require_values(own::affine(x), {2});
  require_values(own::affine(x, 3), {6});
  require_values(own::affine(x, {}, 5), {7});
  require_values(own::affine(x, 3, -5, "exp"), {M_E});
}

TEST_CASE("a hand-written kernel runs") {
  require_values(own::running_sum(leaf({1, 2, 3})), {1, 3, 6});
}

}  // namespace
}  // namespace gs::testing
