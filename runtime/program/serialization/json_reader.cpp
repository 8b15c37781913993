#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/base/message.h"
#include "runtime/program/builtins.h"
#include "runtime/program/serialization/json.h"
#include "runtime/program/serialization/renamed_ops.h"

namespace gs::program {
namespace {

using Json = nlohmann::json;

// A program's slots may have gaps, so their count is not bounded by the length of its text.
constexpr int64_t kMaxSlots = int64_t{1} << 24;

const Json::array_t& list_in(const Json& json) { return json.get_ref<const Json::array_t&>(); }
const std::string& text_in(const Json& json) { return json.get_ref<const std::string&>(); }

int64_t int_in(const Json& json, int64_t least = INT64_MIN, int64_t most = INT64_MAX) {
  const bool is_int = json.is_number_integer() &&
                      (!json.is_number_unsigned() || json.get<uint64_t>() <= uint64_t{INT64_MAX});
  if (!is_int || json.get<int64_t>() < least || json.get<int64_t>() > most) {
    fail<ValueError>("{:.40} is no int from {} to {}", json.dump(), least, most);
  }
  return json.get<int64_t>();
}

Scalar number_in(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (!json.is_object()) return int_in(json);
  const std::string& word = text_in(json.at("float"));
  if (word == "nan") return std::nan("");
  if (word != "inf" && word != "-inf") fail<ValueError>("'{:.40}' is no float", word);
  return word == "inf" ? HUGE_VAL : -HUGE_VAL;
}

DType dtype_in(const Json& json) {
  const std::optional<DType> dtype = parse_dtype(text_in(json));
  if (!dtype) fail<ValueError>("there is no dtype '{:.40}'", text_in(json));
  return *dtype;
}

Dims shape_in(const Json& json, int64_t least) {
  if (list_in(json).size() > kMaxRank) fail<ValueError>("a shape has too many axes");
  Dims shape;
  for (const Json& size : list_in(json)) shape.push_back(int_in(size, least));
  return shape;
}

Tensor tensor_in(const Json& json) {
  const std::string& hex = text_in(json.at("tensor"));
  const DType dtype = dtype_in(json.at("dtype"));
  const Dims shape = shape_in(json.at("shape"), 0);
  const int64_t digits = 2 * item_size(dtype);
  if (std::ssize(hex) % digits != 0 || std::ssize(hex) / digits != checked_numel(shape)) {
    fail<ValueError>("{} digits do not make a constant {}{}", hex.size(), dtype, shape);
  }
  Tensor tensor = Tensor::allocate(shape, dtype);
  auto* next = tensor.array().data<uint8_t>();
  for (const char* at = hex.data(); at != hex.data() + hex.size(); at += 2, ++next) {
    if (std::from_chars(at, at + 2, *next, 16).ptr != at + 2 ||
        (dtype == DType::Bool && *next > 1)) {
      fail<ValueError>("a constant has a wrong digit");
    }
  }
  return tensor;
}

LineId line_in(const std::string& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos) return 0;
  int line = 0;
  std::from_chars(text.data() + colon + 1, text.data() + text.size(), line);
  return intern_line(std::string_view(text).substr(0, colon), line);
}

StoredOp stored_op(const Json& json) {
  return {text_in(json.at("name")), text_in(json.at("entry"))};
}

std::vector<StoredOp> callees_in(const Json& json) {
  std::vector<StoredOp> callees;
  if (!json.contains("calls")) return callees;
  for (const Json& each : list_in(json.at("calls"))) callees.push_back(stored_op(each));
  return callees;
}

class Reader {
 public:
  explicit Reader(const Json& json) : json_(&json) {}

  Program read(SameEntries same) {
    program_.slot_count = static_cast<Slot>(int_in(json_->at("slots"), 0, kMaxSlots));
    filled_.resize(program_.slot_count);
    for (const Json& each : list_in(json_->at("custom_ops"))) {
      custom_.push_back(
          find_custom(stored_op(each), callees_in(each), text_in(each.at("registry")), same));
    }
    for (const Json& each : list_in(json_->at("inputs"))) program_.inputs.push_back(variable(each));
    for (const Json& each : list_in(json_->at("state"))) program_.state.push_back(variable(each));
    for (const Json& each : list_in(json_->at("modes"))) program_.modes.push_back(mode(each));
    if (program_.modes.empty()) fail<ValueError>("it has no mode");
    for (const Json& each : list_in(json_->at("instructions"))) {
      program_.instructions.push_back(instruction(each));
    }
    for (const Json& each : list_in(json_->at("outputs"))) program_.outputs.push_back(used(each));
    return std::move(program_);
  }

 private:
  Slot filled(const Json& json, Slot least) {
    const auto slot = static_cast<Slot>(int_in(json, least, program_.slot_count - 1));
    if (slot < 0) return slot;
    if (filled_[slot]) fail<ValueError>("slot {} is filled twice", slot);
    filled_[slot] = true;
    return slot;
  }

  Slot used(const Json& json) const {
    const auto slot = static_cast<Slot>(int_in(json, 0, program_.slot_count - 1));
    if (!filled_[slot]) fail<ValueError>("slot {} is used before it is filled", slot);
    return slot;
  }

  Variable variable(const Json& json) {
    return {text_in(json.at("name")), filled(json.at("slot"), 0), dtype_in(json.at("dtype")),
            shape_in(json.at("shape"), kAnySize), json.at("stop_gradient").get<bool>()};
  }

  const OpInfo* find(const Json& json) const {
    if (json.contains("builtin")) return find_builtin(text_in(json.at("builtin")));
    if (!json.contains("custom")) return find_op(current_op_name(text_in(json.at("op"))));
    return custom_[int_in(json.at("custom"), 0, std::ssize(custom_) - 1)];
  }

  const OpInfo& op(const Json& json) const {
    if (const OpInfo* found = find(json)) return *found;
    const std::string& name = text_in(json.at(json.contains("builtin") ? "builtin" : "op"));
    if (!json.contains("custom") || json.contains("builtin")) {
      fail<ValueError>("it calls '{:.80}', which this gradsmith does not have", name);
    }
    const Json& custom = json_->at("custom_ops").at(int_in(json.at("custom")));
    std::string entries = stored_op(custom).entry;
    for (const StoredOp& each : callees_in(custom)) entries += each.entry;
    fail<ValueError>("it calls the op '{:.80}'; first give load_ops a file with this entry:\n{}",
                     name, entries);
  }

  Mode mode(const Json& json) const {
    Mode mode{json.at("grad").get<bool>(), dtype_in(json.at("default_dtype"))};
    if (mode.default_dtype < DType::Float16) fail<ValueError>("its default dtype cannot be one");
    if (!json.contains("auto_cast")) return mode;
    const Json& options = json.at("auto_cast");
    mode.auto_cast = {true, dtype_in(options.at("dtype")), options.at("promotes").get<bool>()};
    for (const Json& each : list_in(options.at("classes"))) {
      if (const OpInfo* listed = find(each)) {
        mode.auto_cast->classes[listed] = each.at("low").get<bool>() ? Amp::Low : Amp::Fp32;
      }
    }
    return mode;
  }

  // If the JSON refers to a slot, adds that use to the instruction and returns true.
  bool take_use(const Json& json, Instruction& instruction, int32_t position) const {
    if (!json.is_object() || !json.contains("slot")) return false;
    const auto argument = static_cast<uint32_t>(instruction.args.size());
    instruction.uses.push_back({argument, position, used(json.at("slot"))});
    return true;
  }

  Value list(const Json& json, ArgType type, Instruction& instruction) const {
    Ints ints;
    Floats floats;
    int32_t position = 0;
    for (const Json& item : json) {
      const bool is_use = take_use(item, instruction, position++);
      if (type == ArgType::Floats) {
        floats.push_back(is_use ? 0 : number_in(item).real());
      } else if (type != ArgType::TensorList) {
        ints.push_back(is_use ? 0 : int_in(item));
      } else if (!is_use && !item.is_null()) {
        fail<ValueError>("a list of tensors holds {:.40}", item.dump());
      }
    }
    if (type == ArgType::TensorList) return TensorList(json.size());
    return type == ArgType::Floats ? Value(floats) : Value(ints);
  }

  Value argument(const Json& json, const ArgInfo& info, Instruction& instruction) const {
    if (json.is_null() && !info.optional) fail<ValueError>("'{}' is null", info.name);
    if (json.is_null() || take_use(json, instruction, kWhole)) return {};
    if (json.is_array()) return list(json, info.type, instruction);
    if (json.is_string()) return std::string_view(text_in(json));
    if (json.contains("tensor") && is_literal(*instruction.op, instruction.args.size())) {
      return tensor_in(json);
    }
    return json.contains("dtype") ? Value(dtype_in(json.at("dtype"))) : Value(number_in(json));
  }

  Instruction instruction(const Json& json) {
    Instruction made{.op = &op(json)};
    const Json& args = json.at("args");
    if (args.size() != made.op->args.size()) {
      fail<ValueError>("{} takes {} arguments, got {}", made.op->name, made.op->args.size(),
                       args.size());
    }
    for (const ArgInfo& info : made.op->args) {
      made.args.push_back(argument(args.at(info.name), info, made));
    }
    for (const Json& each : list_in(json.at("results")))
      made.results.push_back(filled(each, kSame));
    if (json.contains("mode"))
      made.mode = int_in(json.at("mode"), 0, std::ssize(program_.modes) - 1);
    made.writes = json.value("writes", false);
    made.is_final = json.value("final", false);
    made.trains = json.value("trains", false);
    made.line = line_in(json.value("line", ""));
    return made;
  }

  const Json* json_;
  Program program_;
  std::vector<bool> filled_;
  std::vector<const OpInfo*> custom_;
};

}  // namespace

Program from_json(std::string_view text, SameEntries same) try {
  check_depth(text);
  const Json json = Json::parse(text);
  return Reader(json).read(same);
} catch (const Json::exception& error) {
  fail<ValueError>("it is no sound program: {:.200}", error.what());
}

}  // namespace gs::program
