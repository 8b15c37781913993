#include <gradsmith/gradsmith.h>

#include <array>
#include <cstdint>
#include <iomanip>
#include <span>
#include <sstream>

#include "tests/cpp/harness/calculus.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {
namespace {

using Bools = std::vector<bool>;
using Longs = std::vector<int64_t>;

template <class X, class Y>
concept Addable = requires(X x, Y y) {
  x + y;
};
static_assert(Addable<Tensor, Scalar> && !Addable<Scalar, Scalar> && !Addable<Tensor, const char*>);

template <class T>
std::string printed(const T& value, int precision = 6) {
  std::ostringstream out;
  out << std::setprecision(precision) << value;
  return out.str();
}

TEST_CASE("arithmetic operators take a number on either side, and are differentiated") {
  const Tensor x = leaf({2, 4});
  const Tensor y = (1 - x) * x + 8.0 / x - -x / 2;
  require_values(y, {3, -8});
  backward(y);
  require_values(grad_of(x), {1 - 4 - 2 + 0.5, 1 - 8 - 0.5 + 0.5});
  REQUIRE(to_vector<int64_t>(to_tensor({-9, 9}, {2}) % 4) == Longs{3, 1});
}

TEST_CASE("comparisons give masks, which the bitwise operators combine") {
  const Tensor x = arange(3);
  REQUIRE(to_vector<bool>(x == 1) == Bools{false, true, false});
  REQUIRE(to_vector<bool>(1 != x) == Bools{true, false, true});
  REQUIRE(to_vector<bool>(1 < x) == Bools{false, false, true});
  REQUIRE(to_vector<bool>(x > 2 - x) == Bools{false, false, true});
  REQUIRE(to_vector<bool>((x <= 1) & (x >= 1)) == Bools{false, true, false});
  REQUIRE(to_vector<bool>((x <= 1) | (x >= 1)) == Bools{true, true, true});
  REQUIRE(to_vector<bool>((x <= 1) ^ (x >= 1)) == Bools{true, false, true});
  REQUIRE(to_vector<bool>(~(x == 0)) == Bools{false, true, true});
}

TEST_CASE("compound assignment writes to the tensor's memory") {
  const Tensor x = to_tensor({1.0, 2.0}, {2}, DType::Float64);
  const Tensor view = reshape(x, {1, 2});
  x += 3;
  x *= x;
  x -= 1;
  x /= 3;
  REQUIRE(to_vector<double>(view) == std::vector<double>{5, 8});
  REQUIRE_THROWS_AS(leaf({1}) += 1, RuntimeError);
}

TEST_CASE("a container is copied, and keeps its element type unless it is given a dtype") {
  std::vector<uint8_t> bytes{1, 2, 3, 255};
  const Tensor same = to_tensor(bytes, {2, 2});
  const Tensor wide = to_tensor(std::span(bytes).last(2), {2}, DType::BFloat16);
  bytes.assign(4, 0);
  REQUIRE((same.dtype() == DType::UInt8 && same.shape() == Dims{2, 2}));
  REQUIRE(to_vector<int64_t>(same) == Longs{1, 2, 3, 255});
  REQUIRE(wide.dtype() == DType::BFloat16);
  REQUIRE(to_vector<float>(wide) == std::vector<float>{3, 255});
  REQUIRE(to_tensor(std::array{0.1}, {}).dtype() == DType::Float64);
  REQUIRE(to_vector<bool>(to_tensor(Bools{true, false}, {2})) == Bools{true, false});
  REQUIRE(to_vector<float>(to_tensor(std::vector<float>(), {3, 0})).empty());
}

TEST_CASE("a container must fill the shape, and None has no values") {
  REQUIRE_THROWS_WITH(to_tensor(Longs{1, 2, 3}, {2, 2}),
                      "to_tensor: 3 values do not fill shape [2, 2]");
  REQUIRE_THROWS_AS(to_vector<float>(Tensor()), TypeError);
}

TEST_CASE("the values of a view come out in row-major order") {
  REQUIRE(to_vector<int64_t>(t(reshape(arange(6), {2, 3}))) == Longs{0, 3, 1, 4, 2, 5});
}

TEST_CASE("a tensor prints its facts and its values") {
  REQUIRE(printed(t(reshape(arange(4), {2, 2}))) ==
          "Tensor(shape=[2, 2], dtype=int64, place=Place(cpu), stop_gradient=True,\n"
          "       [[0, 2],\n"
          "        [1, 3]])");
  REQUIRE(printed(leaf({1}) / 3, 2).ends_with("stop_gradient=False,\n       [0.33])"));
  REQUIRE(printed(full({}, true)).ends_with(" True)"));
  REQUIRE(printed(zeros({int64_t{1} << 40, 0})).ends_with(" [])"));
  REQUIRE(printed(Tensor()) == "None");
  REQUIRE(printed(item(full({}, 2.5))) == "2.5");
}

TEST_CASE("a large tensor prints only the ends of its axes") {
  REQUIRE(printed(arange(2000)).ends_with(" [0, 1, 2, ..., 1997, 1998, 1999])"));
  REQUIRE(printed(expand(ones({1}), {1 << 20, 1 << 20})).size() < 500);
}

}  // namespace
}  // namespace gs::testing
