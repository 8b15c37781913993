#include "tests/cpp/harness/op_checks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <string>

#include "generated/ops_for_runtime.h"
#include "kernels/view/views.h"
#include "runtime/base/error.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/gpu.h"
#include "runtime/tensor/numbers.h"
#include "runtime/tensor/random.h"
#include "tests/cpp/harness/calculus.h"

namespace gs::testing {
namespace {

constexpr double kRounding = 1e-12;
constexpr double kFloat32Rounding = 1e-5;
// For an input whose sample gives no range: the first of these in which the results are finite.
constexpr std::array<std::array<double, 2>, 3> kRanges{{{-2, 2}, {0.1, 0.9}, {1.1, 3}}};

// GRADSMITH_TEST_GPU is the index of a GPU on which to run every test.
[[maybe_unused]] const bool has_chosen_place = [] {
  const char* index = std::getenv("GRADSMITH_TEST_GPU");
  if (index != nullptr && *index != 0) set_default_place(gpu::place(std::atoi(index)));
  return true;
}();

using Constants = std::vector<std::string_view>;

// Calls `change(position, tensor)` for each tensor, also those in lists.
Values map_tensors(Values args, const std::function<Tensor(size_t, const Tensor&)>& change) {
  for (size_t i = 0; i < args.size(); ++i) {
    TensorList tensors = tensors_in({&args[i], 1});
    for (Tensor& tensor : tensors) tensor = change(i, tensor);
    if (tensors.empty()) continue;
    args[i] = args[i].get_if<Tensor>() != nullptr ? Value(tensors[0]) : Value(tensors);
  }
  return args;
}

TensorList run(const OpInfo& op, const Values& args) {
  seed(7);
  return tensors_in(call(op, args));
}

std::string describe(const OpInfo& op, const Values& args) {
  std::string text;
  for (const Value& arg : args) text += (text.empty() ? "" : ", ") + to_string(arg);
  return op.name + ("(" + text + ")");
}

// A call as a function of its float64 tensors.
struct Differentiable {
  using Run = std::function<TensorList(const Values&)>;

  Differentiable(const OpInfo& op, const Values& args, const Constants& constants, Run body = {}) {
    const auto varies = [&op, constants](size_t position, const Tensor& tensor) {
      return tensor.dtype() == DType::Float64 &&
             std::count(constants.begin(), constants.end(), op.args[position].name) == 0;
    };
    map_tensors(args, [&](size_t position, const Tensor& tensor) {
      if (varies(position, tensor)) point.push_back(tensor);
      return tensor;
    });
    if (!body) body = [&op](const Values& given) { return run(op, given); };
    function = [=](const TensorList& inputs) {
      auto next = inputs.begin();
      return body(map_tensors(args, [&](size_t position, const Tensor& tensor) {
        return varies(position, tensor) ? *next++ : tensor;
      }));
    };
  }

  // The results, then the gradients of each order up to this one.
  TensorList derivatives(int order) const {
    Function f = function;
    TensorList at = point;
    TensorList all = f(at);
    for (int k = 0; k < order && !point.empty(); ++k) {
      const size_t count = at.size();
      at = joined(at, seeds_for(f(at)));
      f = gradient_of(f, count, all_of(count));
      all = joined(all, f(at));
    }
    return all;
  }

  Function function;
  TensorList point;
};

// Runs the op, and leaves out the results that finite differences cannot be held against.
Differentiable::Run wide_results_of(const OpInfo& op, Results results) {
  return [&op, results](const Values& args) {
    TensorList found = run(op, args);
    std::erase_if(found, [&](const Tensor& each) {
      return results == Results::SomeRounded && each.dtype() != DType::Float64;
    });
    return found;
  };
}

enum class StridePattern { Transposed, Gapped, Reversed };

// Where a tensor of this shape lies in a contiguous one of twice as many elements and one more.
Geometry geometry_for(const Dims& shape, StridePattern layout) {
  Geometry geometry = Geometry::contiguous(shape);
  if (layout == StridePattern::Transposed) {
    geometry = views::reverse_axes(Geometry::contiguous(views::reverse_axes(geometry).shape));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (layout == StridePattern::Gapped) geometry.strides[axis] *= 2;
    if (layout == StridePattern::Reversed) geometry = views::flip(geometry, Ints(axis));
  }
  ++geometry.offset;
  return geometry;
}

// The same values and history, as a view of a larger tensor.
Tensor laid_out(const Tensor& tensor, StridePattern layout) {
  const Geometry geometry = geometry_for(tensor.shape(), layout);
  const Tensor base = ops::full({2 * tensor.numel() + 1}, 1, tensor.dtype());
  return ops::copy_(ops::_strided(base, geometry.shape, geometry.strides, geometry.offset), tensor,
                    true);
}

bool is_target(const OpInfo& op, size_t position) { return (op.targets >> position & 1) != 0; }

// Overwrites copies of the targets, and requires the op to return those and bump their versions.
TensorList run_in_place(const OpInfo& op, Values args, bool through_view, bool aliased) {
  TensorList targets;
  std::vector<uint64_t> versions;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!is_target(op, i)) continue;
    const auto original = args[i].as<Tensor>();
    const Tensor target =
        through_view ? laid_out(original, StridePattern::Gapped) : ops::assign(original);
    args[i] = target;
    if (aliased) {
      args = map_tensors(
          args, [&](size_t, const Tensor& each) { return each.is(original) ? target : each; });
    }
    targets.push_back(target);
    versions.push_back(target.inplace_version());
  }
  TensorList results = run(op, args);
  for (const Tensor& result : results) {
    const auto target = std::find_if(targets.begin(), targets.end(),
                                     [&](const Tensor& each) { return each.is(result); });
    REQUIRE(target != targets.end());
    REQUIRE(target->inplace_version() ==
            versions[target - targets.begin()] + (target->numel() > 0 ? 1 : 0));
  }
  return results;
}

// The call with its target in place of each input that could be the same tensor.
Values with_target_repeated(const Values& args, const Tensor& target) {
  return map_tensors(args, [&](size_t, const Tensor& each) {
    return each.shape() == target.shape() && each.dtype() == target.dtype() ? target : each;
  });
}

void require_refusal(const OpInfo& op, const Values& args, const Tensor& target) {
  const Tensor before(clone(target.array()));
  REQUIRE_THROWS_AS(run(op, args), Error);
  REQUIRE(target.inplace_version() == 0);
  require_close(target, before, 0);
}

}  // namespace

Tensor Inputs::operator()(const TensorSample& sample) {
  const DType dtype = sample.dtype.value_or(dtype_);
  const bool bounded = !sample.bounds.empty();
  std::uniform_real_distribution<double> draw(bounded ? sample.bounds[0] : low_,
                                              bounded ? sample.bounds[1] : high_);
  std::vector<Scalar> values(sample.values.begin(), sample.values.end());
  while (std::ssize(values) < numel_of(sample.shape)) {
    const double value = draw(random_);
    values.emplace_back(dtype == DType::Bool ? double(random_() % 2)
                        : is_float(dtype)    ? value
                                             : std::round(value));
  }
  return Tensor(clone(from_numbers(values, sample.shape, DType::Float64), dtype, default_place()));
}

Place gpu_under_test() { return gpu::place(gpu::driver().count() - 1); }

OpUnderTest::OpUnderTest(const char* registry, const char* name, Constants constants,
                         MakeCases make_cases, Results results)
    : registry_(registry),
      name_(name),
      constants_(std::move(constants)),
      make_cases_(make_cases),
      results_(results) {}

const OpInfo& OpUnderTest::info(const char* suffix) const {
  const OpInfo* op = find_op(std::string(name_) + suffix, registry_);
  REQUIRE(op != nullptr);
  return *op;
}

std::vector<Values> OpUnderTest::calls() const {
  auto widest = DType::Float64;
  while (!info().dtypes.contains(widest)) widest = static_cast<DType>(static_cast<int>(widest) - 1);
  std::vector<std::vector<Values>> attempts;
  for (const auto& [low, high] : kRanges) {
    Inputs inputs(widest, low, high);
    std::vector<Values>& accepted = attempts.emplace_back();
    bool finite = true;
    for (const Case& each : make_cases_(inputs)) {
      INFO(describe(info(), each.args));
      try {
        for (const Tensor& result : run(info(), each.args)) {
          for (const double value : values_of(result))
            finite &= each.may_refuse || std::isfinite(value);
        }
        accepted.push_back(each.args);
      } catch (const Error& error) {
        if (!each.may_refuse) FAIL(error.what() << "; the entry may need `samples`");
      }
    }
    if (finite) return accepted;
  }
  return attempts[0];
}

void OpUnderTest::check_layouts() const {
  const OpInfo& op = info();
  for (const Values& args : calls()) {
    INFO(describe(op, args));
    const TensorList expected = Differentiable(op, args, constants_).derivatives(1);
    for (const StridePattern layout :
         {StridePattern::Transposed, StridePattern::Gapped, StridePattern::Reversed}) {
      INFO("layout " << static_cast<int>(layout));
      const Values moved = map_tensors(
          args, [&](size_t, const Tensor& each) { return Tensor(laid_out(each, layout).array()); });
      require_close(Differentiable(op, moved, constants_).derivatives(1), expected, kRounding);
      require_close(tensors_in(moved), tensors_in(args), 0);
    }
  }
}

void OpUnderTest::check_gradients() const {
  for (const Values& args : calls()) {
    INFO(describe(info(), args));
    const Differentiable op(info(), args, constants_, wide_results_of(info(), results_));
    require_gradients(op.function, op.point, subsets(op.point.size()));
  }
}

void OpUnderTest::check_second_derivatives() const {
  for (const Values& args : calls()) {
    INFO(describe(info(), args));
    const Differentiable op(info(), args, constants_, wide_results_of(info(), results_));
    const TensorList point = joined(op.point, seeds_for(op.function(op.point)));
    for (const Subset& subset : subsets(op.point.size())) {
      // The seeds are inputs too, as they are when the op stands in the middle of a graph.
      Subset with_seeds = subset;
      for (size_t i = op.point.size(); i < point.size(); ++i) with_seeds.push_back(i);
      const Function first = gradient_of(op.function, op.point.size(), subset);
      require_gradients(first, point, {subset, with_seeds, all_of(point.size())});
    }
  }
}

void OpUnderTest::check_places() const {
  const OpInfo& op = info();
  const Place gpu = gpu_under_test();
  const PlaceScope on_the_cpu{Place()};
  for (const Values& args : calls()) {
    INFO(describe(op, args));
    const TensorList expected = Differentiable(op, args, constants_).derivatives(2);
    const Values moved = map_tensors(
        args, [&](size_t, const Tensor& each) { return Tensor(placed_on(each.array(), gpu)); });
    // Whatever has inputs must follow them, and not the default.
    const PlaceScope scope(tensors_in(args).empty() ? gpu : Place());
    const TensorList actual = Differentiable(op, moved, constants_).derivatives(2);
    for (const Tensor& each : actual) REQUIRE(to_string(each.place()) == to_string(gpu));
    // An op that takes no float64 is called on float32, which the devices round differently.
    const bool is_narrow =
        op.dtypes.contains(DType::Float32) && !op.dtypes.contains(DType::Float64);
    require_close(actual, expected, is_narrow ? kFloat32Rounding : kRounding);
  }
}

void OpUnderTest::check_in_place() const {
  const OpInfo& op = info();
  const OpInfo& in_place = info("_");
  const size_t first = std::countr_zero(in_place.targets);
  const bool single = std::has_single_bit(in_place.targets);
  for (const Values& args : calls()) {
    INFO(describe(in_place, args));
    const TensorList results = run(op, args);
    bool fits = true;
    for (size_t i = 0; i < args.size(); ++i) {
      if (!is_target(in_place, i)) continue;
      const Tensor* target = args[i].get_if<Tensor>();
      fits &= target != nullptr && target->shape() == results[0].shape() &&
              kind_of(target->dtype()) >= kind_of(results[0].dtype());
    }
    if (!fits) {
      if (const Tensor* target = args[first].get_if<Tensor>())
        require_refusal(in_place, args, *target);
      continue;
    }
    for (const bool aliased : {false, true}) {
      if (aliased && !single) continue;
      const auto prepared = [&](const Values& given) {
        return aliased ? with_target_repeated(given, given[first].as<Tensor>()) : given;
      };
      const Differentiable plain(op, args, constants_, [&](const Values& given) {
        TensorList cast = run(op, prepared(given));
        for (Tensor& each : cast) each = ops::cast(each, given[first].as<Tensor>().dtype());
        return cast;
      });
      for (const bool through_view : {false, true}) {
        INFO((aliased ? "the target is every input; " : "")
             << (through_view ? "the target is a view" : ""));
        const Differentiable written(op, args, constants_, [&](const Values& given) {
          return run_in_place(in_place, prepared(given), through_view, aliased);
        });
        require_close(written.derivatives(2), plain.derivatives(2), kRounding);
      }
    }
  }
}

}  // namespace gs::testing
