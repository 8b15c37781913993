#include "runtime/program/saved_model.h"

#include <nlohmann/json.hpp>

#include "runtime/autograd/history.h"
#include "runtime/core/message.h"
#include "runtime/core/numbers.h"
#include "runtime/program/bundle.h"
#include "runtime/program/json.h"

namespace gs {

using Json = nlohmann::json;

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
    for (const auto& [name, method] : content.at("methods").items()) {
      for (const auto& [mode, json] : method.at("variants").items()) {
        Variant& made = methods_[name][mode];
        made.error = json.value("error", "");
        if (json.contains("error")) continue;
        const auto& read = made.runner.emplace(program::from_json(json.at("program").dump()));
        made.rebound = json.at("rebound").get<std::vector<std::string>>();
        for (const program::Variable& each : read.program().state) stored(each.name);
        if (made.rebound.size() > read.program().outputs.size()) {
          fail<ValueError>("'{}' has too few outputs", name);
        }
      }
    }
  } catch (const std::exception& error) {
    fail<ValueError>("{}.json: {}", prefix, error.what());
  }
}

const SavedModel::Variant& SavedModel::variant(const std::string& method) const {
  const auto found = methods_.find(method);
  if (found == methods_.end()) fail<ValueError>("the model has no method '{}'", method);
  // A method that ignores the mode has just one.
  const auto chosen = found->second.find(training_ ? "train" : "eval");
  const Variant& made = (chosen != found->second.end() ? chosen : found->second.begin())->second;
  if (!made.runner) fail<RuntimeError>("{}", made.error);
  return made;
}

TensorList SavedModel::run(const TensorList& inputs, const std::string& method) {
  const Variant& chosen = variant(method);
  TensorList state;
  for (const program::Variable& each : program(method).state) state.push_back(state_.at(each.name));
  const PlaceScope scope(place_);
  TensorList results;
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `variant` has checked.
  for (const Value& each : chosen.runner->run(inputs, state)) {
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
  return variant(method).runner->program();  // NOLINT(bugprone-unchecked-optional-access)
}

TensorList SavedModel::parameters() const {
  TensorList found;
  for (const auto& [key, tensor] : state_) {
    if (is_trainable_leaf(tensor)) found.push_back(tensor);
  }
  return found;
}

}  // namespace gs
