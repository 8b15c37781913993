// The engine from C++ alone, and what only C++ can see: which buffers are kept and shared.
#include <gradsmith/gradsmith.h>

#include <thread>
#include <vector>

#include "tests/cpp/harness/calculus.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {
namespace {

uint32_t owners_of_data(const Tensor& tensor) { return tensor.array().storage().use_count(); }

TEST_CASE("a node saves only what the wanted gradients read") {
  const Tensor x = assign(leaf({1, 2}));
  const Tensor constant = to_tensor({3.0, 4.0}, {2}, DType::Float64);
  const Tensor sum = add(x, x);
  const Tensor product = multiply(x, constant);
  const Tensor rectified = relu(x);
  CHECK(owners_of_data(x) == 1);
  CHECK(owners_of_data(sum) == 1);
  CHECK(owners_of_data(product) == 1);
  CHECK(owners_of_data(constant) == 2);
  CHECK(owners_of_data(rectified) == 2);
}

TEST_CASE("backward frees saved tensors, unless the graph is retained") {
  const Tensor x = leaf({1});
  const Tensor y = sin(x);
  backward({y}, {}, {.retain_graph = true});
  CHECK(owners_of_data(x) == 2);
  backward(y);
  CHECK(owners_of_data(x) == 1);
  CHECK_THROWS_AS(backward(y), RuntimeError);
  require_values(grad_of(x), {2 * std::cos(1.0)});
}

TEST_CASE("writing a function of a tensor into it makes no cycle") {
  Array data;
  {
    const Tensor h = assign(leaf({1}));
    data = h.array();
    add_(h, sin(h));
  }
  CHECK(data.storage().use_count() == 1);
}

TEST_CASE("threads without a host lock may each run backward into one leaf") {
  const Tensor x = leaf({1, 1});
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 500; ++i) backward(multiply(x, 2));
    });
  }
  for (std::thread& thread : threads) thread.join();
  require_values(grad_of(x), {4000, 4000});
}

}  // namespace
}  // namespace gs::testing
