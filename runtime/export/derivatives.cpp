#include "runtime/export/derivatives.h"

#include <algorithm>

#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/export/values.h"
#include "runtime/tensor/copy.h"

namespace gs::exports {
namespace {

constexpr uint64_t bit(size_t position) { return uint64_t{1} << position; }

// The position among the op's arguments of each edge of its node.
SmallVector<size_t, 8> edge_positions(const OpInfo& op) {
  SmallVector<size_t, 8> positions;
  for (size_t i = 0; i < op.args.size(); ++i) {
    if (op.args[i].type == ArgType::Tensor) positions.push_back(i);
  }
  return positions;
}

uint64_t argument_bits(const OpInfo& op, std::span<const Step> steps) {
  uint64_t bits = 0;
  for (const Step& step : steps) {
    for (const size_t position : step.values) bits |= position < op.args.size() ? bit(position) : 0;
  }
  return bits;
}

const Tensor& tensor_at(const Values& values, size_t position) {
  const auto* const tensor = values[position].get_if<Tensor>();
  if (tensor == nullptr) fail<TypeError>("value {} must be a tensor", position);
  return *tensor;
}

void check_saved_are_given(const OpInfo& op, const Values& values, const Recording& recording) {
  for (size_t i = 0; i < result_position(op, op.outputs.size()); ++i) {
    if ((recording.saved & bit(i)) == 0 || i == seed_position(op)) continue;
    const bool is_result = i > seed_position(op);
    const size_t index = is_result ? i - result_position(op, 0) : i;
    if (has_elements((is_result ? recording.results[index] : tensor_at(values, i)).array()))
      continue;
    fail<RuntimeError>("its gradient reads '{}', which the caller has not saved",
                       (is_result ? op.outputs : op.args)[index].name);
  }
}

// Takes the steps of one call. In its lists of tensors, an undefined one stands for zeros.
class Differentiator {
 public:
  Differentiator(const OpInfo& op, Values values, uint64_t seed, std::span<const Step> steps)
      : op_(op), values_(std::move(values)), next_(result_position(op, op.outputs.size())) {
    constexpr auto kMode = ExportCall::Mode::SkipKernel;
    Recording recording(op, values_, seed, argument_bits(op, steps.first(1)), kMode);
    check_saved_are_given(op, values_, recording);
    if (steps.size() > 1) recording = {op, values_, seed, argument_bits(op, steps), kMode};
    node_ = std::move(recording.node);
    outputs_ = std::move(recording.results);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      values_[result_position(op, i)] = outputs_[i];
      models_.push_back(outputs_[i]);
    }
    for (const Step& step : steps.subspan(1)) {
      for (const size_t position : step.values) {
        const Tensor& tensor = tensor_at(values_, position);
        if (position >= next_ && is_float(tensor.dtype())) set_stop_gradient(tensor, false);
      }
    }
  }

  // `destinations` has the arrays for the outputs of the last step, and is empty for any other.
  void take(const Step& step, std::span<const Array> destinations) {
    TensorList outputs, values;
    for (const size_t output : step.outputs) outputs.push_back(models_[output]);
    for (const size_t position : step.values) values.push_back(tensor_at(values_, position));
    const TensorList directions = directions_like(step.is_forward ? values : outputs);
    models_ = step.is_forward ? outputs : values;
    const bool records = destinations.empty();
    outputs_ = step.is_forward ? push_forward(step, directions, records)
                               : pull_back(step, directions, records, destinations);
    for (size_t i = 0; i < destinations.size(); ++i) write(i, destinations[i]);
  }

 private:
  TensorList directions_like(const TensorList& models) {
    TensorList directions;
    for (const Tensor& model : models) {
      const Tensor& given = directions.emplace_back(tensor_at(values_, next_++));
      if (given.shape() != model.shape() || !is_float(given.dtype()) ||
          !has_elements(given.array())) {
        fail<ValueError>("a gradient or tangent must be a float tensor of shape {}, got {}",
                         model.shape(), Value(given));
      }
    }
    return directions;
  }

  // The gradients are linear in their seeds, so their own gradients by the seeds are the tangents.
  TensorList push_forward(const Step& step, const TensorList& tangents, bool records) {
    if (!op_.exported->is_linear) {
      fail<RuntimeError>(
          "its surrogate gradient is not linear in 'grad', so it has no forward-mode derivative; "
          "use reverse mode");
    }
    TensorList seeds;
    for (const Tensor& model : models_) {
      const Output meta(model);
      set_stop_gradient(seeds.emplace_back(zeros_for(meta)), !is_float(meta.dtype));
    }
    return through_engine(pull_back(step, seeds, true, {}), seeds, tangents, records);
  }

  TensorList pull_back(const Step& step, const TensorList& seeds, bool records,
                       std::span<const Array> destinations) {
    if (std::exchange(is_first_, false)) return through_node(step, seeds, records, destinations);
    TensorList outputs, values;
    for (const size_t output : step.outputs) outputs.push_back(outputs_[output]);
    for (const size_t position : step.values) values.push_back(tensor_at(values_, position));
    return through_engine(outputs, values, seeds, records);
  }

  TensorList through_node(const Step& step, const TensorList& seeds, bool records,
                          std::span<const Array> destinations) {
    TensorList found(step.values.size());
    if (!node_) return found;
    const GradMode mode(records);
    SmallVector<GradientSum, 4> of_results;
    for (const Output& meta : node_->outputs()) of_results.push_back({Tensor(), &meta});
    for (size_t i = 0; i < seeds.size(); ++i) of_results[step.outputs[i]].add(seeds[i]);

    const auto positions = edge_positions(op_);
    std::vector<GradientSum> sums(found.size());
    SmallVector<GradientSum*, 8> by_edge(positions.size(), nullptr);
    ArrayList memory(destinations.empty() ? 0 : positions.size());
    for (size_t edge = 0; edge < positions.size(); ++edge) {
      const size_t i = std::ranges::find(step.values, positions[edge]) - step.values.begin();
      if (i == found.size() || !node_->needs_grad(edge)) continue;
      sums[i].meta = node_->edges()[edge].node->outputs().data();
      by_edge[edge] = &sums[i];
      if (!memory.empty()) memory[edge] = destinations[i];
    }
    if (std::ranges::none_of(sums, &GradientSum::meta)) return found;
    Gradients gradients({of_results.data(), of_results.size()}, {by_edge.data(), by_edge.size()},
                        memory);
    node_->backward(gradients);
    // The caller follows a result back to the arguments itself, so the later steps must not.
    node_->disconnect();
    for (size_t i = 0; i < found.size(); ++i) {
      sums[i].add_held();
      found[i] = std::move(sums[i].value);
    }
    return found;
  }

  static TensorList through_engine(const TensorList& outputs, const TensorList& values,
                                   const TensorList& seeds, bool records) {
    TensorList roots, their_seeds;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i].defined() || !requires_grad(outputs[i])) continue;
      roots.push_back(outputs[i]);
      their_seeds.push_back(seeds[i]);
    }
    if (roots.empty()) return TensorList(values.size());
    return grad(roots, values, their_seeds, {.create_graph = records, .allow_unused = true});
  }

  void write(size_t output, const Array& destination) const {
    if (destination.shape() != models_[output].shape()) {
      fail<ValueError>("output {} has shape {}, but its tensor has {}", output,
                       models_[output].shape(), destination.shape());
    }
    const Tensor& value = outputs_[output];
    if (!value.defined()) return fill_array(destination, 0);
    if (!value.array().is_same_as(destination)) copy_array(value.array(), destination);
  }

  const OpInfo& op_;
  Values values_;
  size_t next_;  // The position of the next step's first gradient or tangent.
  Ref<Node> node_;
  bool is_first_ = true;
  TensorList outputs_;  // Of the call so far.
  TensorList models_;   // For each of those, a tensor with its shape and dtype.
};

std::span<const int64_t> read_positions(std::span<const int64_t>& words, size_t limit) {
  if (words.empty() || words[0] < 1 || words[0] >= std::ssize(words)) {
    fail<ValueError>("a step must name at least one output and one value");
  }
  const std::span<const int64_t> positions = words.subspan(1, words[0]);
  words = words.subspan(1 + positions.size());
  for (const int64_t each : positions) {
    if (static_cast<size_t>(each) >= limit || std::ranges::count(positions, each) > 1) {
      fail<ValueError>("a step's positions must be distinct and below {}, got {}", limit, each);
    }
  }
  return positions;
}

}  // namespace

Recording::Recording(const OpInfo& op, const Values& values, uint64_t seed, uint64_t wanted,
                     ExportCall::Mode mode) {
  const auto positions = edge_positions(op);
  for (const size_t position : positions) {
    const auto* const tensor = values[position].get_if<Tensor>();
    if (tensor != nullptr && (wanted & bit(position)) != 0 && is_float(tensor->dtype())) {
      set_stop_gradient(*tensor, false);
    }
  }
  ArrayList given;
  const size_t end = std::min(values.size(), result_position(op, op.outputs.size()));
  for (size_t i = result_position(op, 0); i < end; ++i) {
    given.push_back(values[i].is_none() ? Array() : tensor_at(values, i).array());
  }
  const GradMode records(true);
  const SeededDraws seeded(op, seed);
  ExportCall call(mode, given);
  op.exported->function(call, values);
  results = call.results();
  for (size_t i = 0; i < results.size(); ++i) {
    if (!requires_grad(results[i])) continue;
    node = gradient_edge(results[i]).node;
    differentiable |= bit(result_position(op, i));
  }
  if (!node) return;
  for (size_t edge = 0; edge < positions.size(); ++edge) {
    if (node->needs_grad(edge)) differentiable |= bit(positions[edge]);
  }
  for (const Saved& each : node->saved()) {
    if (each.state != Saved::State::Array) continue;
    const bool is_input = each.role == Saved::Role::Input;
    saved |= bit(is_input ? positions[each.index] : result_position(op, each.index));
  }
  if (op.exported->draws > 0) saved |= bit(seed_position(op));
}

std::vector<Step> read_steps(const OpInfo& op, std::span<const int64_t> words, size_t values,
                             size_t outputs) {
  std::vector<Step> steps;
  size_t value_count = result_position(op, words.empty() ? 0 : op.outputs.size());
  size_t output_count = op.targets != 0 ? 0 : op.outputs.size();
  while (!words.empty()) {
    if (words[0] != GS_FORWARD && words[0] != GS_REVERSE) {
      fail<ValueError>("a step must start with GS_REVERSE or GS_FORWARD, got {}", words[0]);
    }
    Step step{words[0] == GS_FORWARD};
    words = words.subspan(1);
    step.outputs = read_positions(words, output_count);
    step.values = read_positions(words, steps.empty() ? op.args.size() : value_count);
    value_count += (step.is_forward ? step.values : step.outputs).size();
    output_count = (step.is_forward ? step.outputs : step.values).size();
    steps.push_back(step);
  }
  if (values != value_count || outputs != output_count) {
    fail<ValueError>("the call needs {} values and {} outputs, and has {} and {}", value_count,
                     output_count, values, outputs);
  }
  return steps;
}

void differentiate(const OpInfo& op, Values values, uint64_t seed, std::span<const Step> steps,
                   std::span<const Array> outputs) {
  Differentiator differentiator(op, std::move(values), seed, steps);
  for (const Step& step : steps.first(steps.size() - 1)) differentiator.take(step, {});
  differentiator.take(steps.back(), outputs);
}

}  // namespace gs::exports
