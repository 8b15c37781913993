// What the generated tests of every op call.
#pragma once

#include <cmath>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "runtime/dispatch/op.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {

struct TensorSample {
  Dims shape;
  std::vector<double> bounds;
  std::vector<double> values;
  std::optional<DType> dtype;
};

// Makes the tensors of an op's samples, the same ones in each run.
class Inputs {
 public:
  Inputs(DType dtype, double low, double high) : dtype_(dtype), low_(low), high_(high) {}
  Tensor operator()(const TensorSample& sample);

 private:
  DType dtype_;
  double low_;
  double high_;
  std::mt19937_64 random_;
};

struct Case {
  Values args;
  bool may_refuse = false;
};

// Whether a float result may have a dtype of its own, and so too few digits for finite differences.
enum class Results { AllWide, SomeRounded };

// The last GPU, since code that forgets the device lands on the first.
Place gpu_under_test();

class OpUnderTest {
 public:
  using MakeCases = std::vector<Case> (*)(Inputs&);

  // `constants` names the inputs whose `backward` is `none`.
  OpUnderTest(const char* registry, const char* name, std::vector<std::string_view> constants,
              MakeCases make_cases, Results results = Results::AllWide);

  // Transposed, gapped and reversed inputs give the values and gradients of contiguous ones.
  void check_layouts() const;
  // Against float64 finite differences, for each subset of the inputs.
  void check_gradients() const;
  void check_second_derivatives() const;
  // Values and two orders of gradients, also through a view and with the target as another input.
  void check_in_place() const;
  // Results and two orders of gradients on a GPU, against the CPU.
  void check_places() const;

 private:
  const OpInfo& info(const char* suffix = "") const;
  // The arguments of each call that the op accepts.
  std::vector<Values> calls() const;

  const char* registry_;
  const char* name_;
  std::vector<std::string_view> constants_;
  MakeCases make_cases_;
  Results results_;
};

}  // namespace gs::testing
