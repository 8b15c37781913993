#include "runtime/program/serialization/saved_model.h"

#include <nlohmann/json.hpp>

#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/program/serialization/bundle.h"
#include "runtime/program/serialization/json.h"
#include "runtime/tensor/numbers.h"

namespace gs {
namespace {

using Json = nlohmann::json;

// Bit 0 is set if an input needs a gradient, and bit 1 if no history is being recorded.
size_t case_for(const TensorList& inputs) {
  return (detail::wants_gradient(inputs) ? 1 : 0) + (is_grad_enabled() ? 0 : 2);
}

}  // namespace

SavedModel::SavedModel(const std::string& prefix, Place place) : place_(place) {
  program::Bundle bundle = program::open_bundle(prefix, place);
  state_ = std::move(bundle.tensors);
  const auto stored = [&](const std::string& key) {
    if (!state_.contains(key)) fail<ValueError>("the tensor '{}' is missing", key);
    return state_.at(key);
  };
  try {
    const Json content = Json::parse(bundle.content);
    if (!content.contains("methods")) fail<ValueError>("it was not written by jit.save");
    for (const Json& each : content.at("tensors")) {
      set_stop_gradient(stored(each.at("keys").at(0)), each.at("stop_gradient").get<bool>());
    }
    const auto read = [&](const Json& json) {
      Variant made{.error = json.value("error", "")};
      if (json.contains("error")) return made;
      const auto& runner = made.runner.emplace(program::from_json(json.at("program").dump()));
      made.rebound = json.at("rebound").get<std::vector<std::string>>();
      for (const program::Variable& each : runner.program().state) stored(each.name);
      if (made.rebound.size() > runner.program().outputs.size()) {
        fail<ValueError>("a method has too few outputs");
      }
      return made;
    };
    for (const auto& [name, method] : content.at("methods").items()) {
      for (const auto& [mode, json] : method.at("variants").items()) {
        Cases& cases = methods_[name][mode];
        cases.push_back(read(json));
        for (const Json& each : json.value("cases", Json::array())) {
          cases.push_back(each.is_number() ? Variant(cases.at(each.get<size_t>())) : read(each));
        }
      }
    }
  } catch (const std::exception& error) {
    fail<ValueError>("{}.json: {}", prefix, error.what());
  }
}

const SavedModel::Variant& SavedModel::variant(const std::string& method,
                                               const TensorList& inputs) const {
  const auto found = methods_.find(method);
  if (found == methods_.end()) fail<ValueError>("the model has no method '{}'", method);
  // A method that behaves the same in training and evaluation is stored for only one of them.
  const auto chosen = found->second.find(training_ ? "train" : "eval");
  const Cases& cases = (chosen != found->second.end() ? chosen : found->second.begin())->second;
  const Variant& made = cases[case_for(inputs) % cases.size()];
  if (!made.runner) fail<RuntimeError>("{}", made.error);
  return made;
}

TensorList SavedModel::run(const TensorList& inputs, const std::string& method) {
  const Variant& chosen = variant(method, inputs);
  const program::Runner& runner = *chosen.runner;  // NOLINT(bugprone-unchecked-optional-access)
  TensorList state;
  for (const program::Variable& each : runner.program().state)
    state.push_back(state_.at(each.name));
  const PlaceScope scope(place_);
  TensorList results;
  for (const Value& each : runner.run(inputs, state)) {
    const auto* number = each.get_if<Scalar>();
    results.push_back(number != nullptr ? to_tensor({*number}, {}) : each.as<Tensor>());
  }
  const size_t count = results.size() - chosen.rebound.size();
  for (size_t i = count; i < results.size(); ++i) state_[chosen.rebound[i - count]] = results[i];
  results.resize(count);
  return results;
}

std::vector<std::string> SavedModel::methods() const {
  std::vector<std::string> names;
  for (const auto& [name, variants] : methods_) names.push_back(name);
  return names;
}

const program::Program& SavedModel::program(const std::string& method) const {
  return variant(method, {}).runner->program();  // NOLINT(bugprone-unchecked-optional-access)
}

TensorList SavedModel::parameters() const {
  TensorList found;
  for (const auto& [key, tensor] : state_) {
    if (is_trainable_leaf(tensor)) found.push_back(tensor);
  }
  return found;
}

}  // namespace gs
