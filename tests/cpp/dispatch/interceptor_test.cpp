#include <gradsmith/gradsmith.h>

#include <string>
#include <thread>

#include "tests/cpp/harness/calculus.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {
namespace {

// Appends its mark and each op's name to a trace.
class Tracer : public Interceptor {
 public:
  explicit Tracer(std::string& trace, const char* mark = "", bool in_backward = true)
      : trace_(&trace), mark_(mark), in_backward_(in_backward) {}

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override {
    *trace_ += mark_ + op.name + " ";
    return next(std::move(args));
  }
  bool sees_backward() const override { return in_backward_; }

 private:
  std::string* trace_;
  std::string mark_;
  bool in_backward_;
};

TEST_CASE("an interceptor sees each op in its scope, and those inside a composite") {
  const Tensor x = leaf({1, 2});
  std::string trace;
  Tracer tracer(trace);
  {
    const InterceptorScope scope(tracer);
    require_values(relu_(positive(x)), {1, 2});
  }
  exp(x);
  CHECK(trace == "positive cast relu_ ");
}

TEST_CASE("the newest interceptor runs first") {
  std::string trace;
  Tracer old(trace, "old:");
  Tracer fresh(trace, "new:");
  const InterceptorScope outer(old);
  const InterceptorScope inner(fresh);
  exp(leaf({1}));
  CHECK(trace == "new:exp old:exp ");
}

TEST_CASE("an interceptor may change the arguments, and gradients follow") {
  struct Tripler : Interceptor {
    Values intercept(const OpInfo& /*op*/, Values args, const Continuation& next) override {
      args[1] = 3;
      return next(std::move(args));
    }
  } tripler;
  const Tensor x = leaf({5});
  Tensor y;
  {
    const InterceptorScope scope(tripler);
    y = multiply(x, 2);
  }
  backward(y);
  require_values(y, {15});
  require_values(grad_of(x), {3});
}

TEST_CASE("the engine suspends the interceptors that do not see backward") {
  const Tensor y = exp(leaf({1}));
  std::string seeing;
  std::string blind;
  Tracer first(seeing);
  Tracer second(blind, "", false);
  const InterceptorScope outer(first);
  const InterceptorScope inner(second);
  backward(y);
  sin(y);
  CHECK(seeing == "full sin ");
  CHECK(blind == "sin ");
}

TEST_CASE("a suspension hides calls, and its interceptor may end meanwhile") {
  std::string trace;
  const auto tracer = std::make_shared<Tracer>(trace);
  activate(tracer);
  {
    const Suspension unseen;
    exp(1.0);
  }
  sin(1.0);
  {
    const Suspension unseen(*tracer);
    deactivate(*tracer);
  }
  cos(1.0);
  CHECK(trace == "sin ");
}

TEST_CASE("an interceptor belongs to its thread") {
  std::string trace;
  Tracer tracer(trace);
  const InterceptorScope scope(tracer);
  std::thread([] { exp(1.0); }).join();
  CHECK(trace.empty());
}

TEST_CASE("an op found by name runs on boxed arguments, and refuses wrong ones") {
  const OpInfo* op = find_op("subtract");
  REQUIRE(op != nullptr);
  require_values(call(*op, {leaf({5, 7}), 2})[0].as<Tensor>(), {3, 5});
  CHECK_THROWS_AS(call(*op, {leaf({5})}), TypeError);
  CHECK_THROWS_AS(call(*op, {leaf({5}), "two"}), TypeError);
  CHECK(find_op("no_such_op") == nullptr);
}

}  // namespace
}  // namespace gs::testing
