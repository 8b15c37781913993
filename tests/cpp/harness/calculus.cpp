#include "tests/cpp/harness/calculus.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/numbers.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {
namespace {

constexpr double kStep = 1e-6;
constexpr double kTolerance = 1e-6;
constexpr size_t kMaxExhaustiveInputs = 6;

TensorList floats_among(TensorList tensors) {
  std::erase_if(tensors, [](const Tensor& tensor) { return !is_float(tensor.dtype()); });
  return tensors;
}

Tensor finite_difference(const Function& f, TensorList point, size_t input,
                         const TensorList& seeds) {
  const Place place = point[input].place();
  const Array moved = clone(point[input].array(), DType::Float64, Place());
  const auto results_at = [&](double& element, double value) {
    element = value;
    point[input] = Tensor(placed_on(moved, place));
    std::vector<std::vector<double>> values;
    for (const Tensor& result : floats_among(f(point))) values.push_back(values_of(result));
    return values;
  };
  const Array gradient(moved.shape(), DType::Float64);
  fill_array(gradient, 0);
  for (int64_t i = 0; i < moved.numel(); ++i) {
    double& element = moved.data<double>()[i];
    const double centre = element;
    const double step = kStep * std::max(1.0, std::abs(centre));
    const auto above = results_at(element, centre + step);
    const auto below = results_at(element, centre - step);
    element = centre;
    for (size_t k = 0; k < seeds.size(); ++k) {
      const std::vector<double> weights = values_of(seeds[k]);
      for (size_t j = 0; j < weights.size(); ++j) {
        // Elements that did not move may be infinite.
        if (above[k][j] == below[k][j]) continue;
        gradient.data<double>()[i] += weights[j] * (above[k][j] - below[k][j]) / (2 * step);
      }
    }
  }
  return Tensor(gradient);
}

}  // namespace

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values;
  for (const Scalar& number : to_numbers(tensor.array())) values.push_back(number.real());
  return values;
}

void require_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  REQUIRE(to_string(actual.shape()) == to_string(expected.shape()));
  REQUIRE(to_string(actual.dtype()) == to_string(expected.dtype()));
  const std::vector<double> got = values_of(actual);
  const std::vector<double> wanted = values_of(expected);
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    const double error = std::abs(got[i] - wanted[i]);
    if (!std::isfinite(error) || error > tolerance * (1 + std::abs(wanted[i]))) {
      FAIL("element " << i << " is " << got[i] << ", expected " << wanted[i]);
    }
  }
}

void require_close(const TensorList& actual, const TensorList& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    INFO("result " << i);
    require_close(actual[i], expected[i], tolerance);
  }
}

Tensor leaf(const std::vector<double>& values) {
  Tensor tensor = to_tensor({values.begin(), values.end()}, {std::ssize(values)}, DType::Float64);
  set_stop_gradient(tensor, false);
  return tensor;
}

void require_values(const Tensor& actual, const std::vector<double>& expected) {
  require_close(actual, leaf(expected), 1e-12);
}

Subset all_of(size_t count) {
  Subset all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<Subset> subsets(size_t count) {
  std::vector<Subset> found;
  if (count > kMaxExhaustiveInputs) {
    for (size_t i = 0; i < count; ++i) found.push_back({i});
    found.push_back(all_of(count));
    return found;
  }
  for (size_t bits = 1; bits < size_t{1} << count; ++bits) {
    std::erase_if(found.emplace_back(all_of(count)),
                  [&](size_t i) { return (bits >> i & 1) == 0; });
  }
  return found;
}

TensorList seeds_for(const TensorList& results) {
  std::mt19937_64 random(results.size());
  std::uniform_real_distribution<double> weight(0.5, 1.5);
  TensorList seeds;
  for (const Tensor& result : floats_among(results)) {
    std::vector<Scalar> values(result.numel());
    for (Scalar& value : values) value = weight(random) * (random() % 2 == 0 ? 1 : -1);
    const PlaceScope scope(result.place());
    seeds.push_back(to_tensor(values, result.shape(), DType::Float64));
  }
  return seeds;
}

TensorList joined(TensorList first, const TensorList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Function gradient_of(Function f, size_t count, Subset subset, bool always_records) {
  return [=, f = std::move(f), subset = std::move(subset)](const TensorList& args) {
    const bool records = always_records || std::any_of(args.begin(), args.end(), requires_grad);
    TensorList inputs(args.begin(), args.begin() + std::ptrdiff_t(count));
    const TensorList seeds(args.begin() + std::ptrdiff_t(count), args.end());
    TensorList chosen;
    for (const size_t i : subset) {
      if (!requires_grad(inputs[i])) {
        inputs[i] = Tensor(inputs[i].array());
        set_stop_gradient(inputs[i], false);
      }
      chosen.push_back(inputs[i]);
    }
    const TensorList results = floats_among(f(inputs));
    TensorList gradients(chosen.size());
    if (!results.empty()) {
      gradients = grad(results, chosen, seeds, {.create_graph = records, .allow_unused = true});
    }
    for (size_t i = 0; i < chosen.size(); ++i) {
      const PlaceScope scope(chosen[i].place());
      if (!gradients[i].defined())
        gradients[i] = ops::full(chosen[i].shape(), 0, chosen[i].dtype());
    }
    return gradients;
  };
}

void require_gradients(const Function& f, const TensorList& point,
                       const std::vector<Subset>& wanted) {
  const TensorList seeds = seeds_for(f(point));
  TensorList expected;
  for (size_t i = 0; i < point.size(); ++i)
    expected.push_back(finite_difference(f, point, i, seeds));
  for (const Subset& subset : wanted) {
    for (const bool create_graph : {false, true}) {
      const TensorList actual =
          gradient_of(f, point.size(), subset, create_graph)(joined(point, seeds));
      for (size_t i = 0; i < subset.size(); ++i) {
        INFO("gradient of input " << subset[i] << " of " << subset.size() << " wanted"
                                  << (create_graph ? ", with create_graph" : ""));
        require_close(actual[i], expected[subset[i]], kTolerance);
      }
    }
  }
}

}  // namespace gs::testing
