#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/program/builtins.h"
#include "runtime/program/serialization/json.h"
#include "runtime/tensor/copy.h"

namespace gs::program {
namespace {

using Json = nlohmann::ordered_json;

Json encode(Scalar number) {
  if (number.kind() == Kind::Bool) return number.integer() != 0;
  if (number.kind() == Kind::Integer) return number.integer();
  if (std::isfinite(number.real())) return number.real();
  if (std::isnan(number.real())) return {{"float", "nan"}};
  return {{"float", number.real() > 0 ? "inf" : "-inf"}};
}

Json encode(const Dims& dims) { return std::vector<int64_t>(dims.begin(), dims.end()); }

Json encode(const Tensor& constant) {
  const Array array = dense(placed_on(constant.array(), {}), constant.dtype());
  std::string hex;
  for (const std::byte each : std::span(array.bytes(), array.numel() * item_size(array.dtype()))) {
    for (const int shift : {4, 0}) hex += "0123456789abcdef"[static_cast<int>(each) >> shift & 15];
  }
  return {{"tensor", hex}, {"dtype", to_string(array.dtype())}, {"shape", encode(array.shape())}};
}

Json encode(const Value& value) {
  if (const auto* number = value.get_if<Scalar>()) return encode(*number);
  if (const auto* text = value.get_if<std::string>()) return *text;
  if (const auto* dtype = value.get_if<DType>()) return {{"dtype", to_string(*dtype)}};
  if (const auto* tensor = value.get_if<Tensor>()) return encode(*tensor);
  if (const auto* tensors = value.get_if<TensorList>()) return Json(tensors->size(), nullptr);
  if (const auto* ints = value.get_if<Ints>()) {
    return ints->is_bare() ? Json((*ints)[0]) : encode(static_cast<const Dims&>(*ints));
  }
  Json items;
  if (const auto* floats = value.get_if<Floats>()) {
    items = Json::array();
    for (const double each : *floats) items.push_back(encode(Scalar(each)));
  }
  return items;
}

Json encode(const std::vector<Variable>& variables) {
  Json all = Json::array();
  for (const Variable& each : variables) {
    all.push_back({{"name", each.name},
                   {"slot", each.slot},
                   {"dtype", to_string(each.dtype)},
                   {"shape", encode(each.shape)},
                   {"stop_gradient", each.stop_gradient}});
  }
  return all;
}

// Strips the folders from "path:line". A stored program may be published, and must not reveal them.
std::string without_folders(const std::string& line) { return line.substr(line.rfind('/') + 1); }

class Writer {
 public:
  Json write(const Program& program) {
    Json modes = Json::array();
    for (const Mode& each : program.modes) modes.push_back(write(each));
    Json instructions = Json::array();
    for (const Instruction& each : program.instructions) instructions.push_back(write(each));
    Json custom = Json::array();
    for (const OpInfo* op : custom_) {
      Json stored{{"name", op->name}, {"registry", op->registry}, {"entry", op->entry}};
      for (const OpInfo* callee : callees_of(*op)) {
        stored["calls"].push_back({{"name", callee->name}, {"entry", callee->entry}});
      }
      custom.push_back(std::move(stored));
    }
    return {{"inputs", encode(program.inputs)}, {"state", encode(program.state)},
            {"custom_ops", std::move(custom)},  {"modes", std::move(modes)},
            {"slots", program.slot_count},      {"instructions", std::move(instructions)},
            {"outputs", program.outputs}};
  }

 private:
  Json reference_to(const OpInfo& op) {
    if (is_builtin(op)) return {{"builtin", op.name}};
    Json reference{{"op", op.name}};
    if (op.registry == kLibraryRegistry) return reference;
    const auto index = std::find(custom_.begin(), custom_.end(), &op) - custom_.begin();
    if (index == std::ssize(custom_)) custom_.push_back(&op);
    reference["custom"] = index;
    return reference;
  }

  Json write(const Mode& mode) {
    Json all{{"grad", mode.records_history}, {"default_dtype", to_string(mode.default_dtype)}};
    if (!mode.auto_cast) return all;
    std::vector<Json> classes;
    for (const auto& [op, amp] : mode.auto_cast->classes) {
      classes.emplace_back(reference_to(*op))["low"] = amp == Amp::Low;
    }
    std::sort(classes.begin(), classes.end());  // The map's order is that of addresses.
    all["auto_cast"] = {{"dtype", to_string(mode.auto_cast->dtype)},
                        {"promotes", mode.auto_cast->promotes},
                        {"classes", classes}};
    return all;
  }

  Json write(const Instruction& instruction) {
    const auto infos = instruction.op->args;
    Json args = Json::object();
    for (size_t i = 0; i < infos.size(); ++i) args[infos[i].name] = encode(instruction.args[i]);
    for (const Use& use : instruction.uses) {
      Json& argument = args[infos[use.argument].name];
      (use.position == kWhole ? argument : argument[use.position]) = {{"slot", use.slot}};
    }
    Json all = reference_to(*instruction.op);
    all["args"] = std::move(args);
    all["results"] = instruction.results;
    if (instruction.mode != 0) all["mode"] = instruction.mode;
    if (instruction.writes) all["writes"] = true;
    if (instruction.is_final) all["final"] = true;
    if (instruction.trains) all["trains"] = true;
    if (instruction.line != 0) all["line"] = without_folders(describe_line(instruction.line));
    return all;
  }

  std::vector<const OpInfo*> custom_;
};

}  // namespace

std::string to_json(const Program& program) {
  return Writer().write(program).dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace gs::program
