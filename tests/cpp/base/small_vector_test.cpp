#include "runtime/base/small_vector.h"

#include <memory>

#include "tests/cpp/harness/catch.h"

namespace gs {
namespace {

TEST_CASE("a small vector keeps and frees its elements, inline and beyond") {
  const auto shared = std::make_shared<int>();
  for (const size_t count : {0, 2, 3, 500}) {
    {
      SmallVector<std::pair<size_t, std::shared_ptr<int>>, 2> first;
      for (size_t i = 0; i < count; ++i) first.emplace_back(i, shared);
      const auto copy = first;
      decltype(first) moved{{9, shared}};
      moved = std::move(first);
      REQUIRE(moved.size() == count);
      for (size_t i = 0; i < count; ++i) REQUIRE(moved[i].first == i);
      CHECK(moved == copy);
      CHECK(static_cast<size_t>(shared.use_count()) == 1 + 2 * count);
    }
    CHECK(shared.use_count() == 1);
  }
}

}  // namespace
}  // namespace gs
