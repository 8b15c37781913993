// The text that a program prints as.
#include <map>

#include "runtime/base/message.h"
#include "runtime/program/program.h"

namespace gs::program {
namespace {

using Texts = std::vector<std::string>;

std::string joined(const Texts& texts) {
  std::string all;
  for (const std::string& text : texts) all += (all.empty() ? "" : ", ") + text;
  return all;
}

Texts items_of(const Value& list) {
  Texts items;
  if (const auto* tensors = list.get_if<TensorList>()) items.resize(tensors->size(), "None");
  if (const auto* floats = list.get_if<Floats>()) {
    for (const double each : *floats) items.push_back(to_string(Scalar(each)));
  }
  if (const auto* ints = list.get_if<Ints>()) {
    for (const int64_t each : *ints) {
      const bool is_open_end = each == INT64_MAX || each == INT64_MIN;
      items.push_back(is_open_end ? "end" : std::to_string(each));
    }
  }
  return items;
}

class Printer {
 public:
  explicit Printer(const Program& program) : program_(&program) {}

  std::string print() {
    for (const Variable& each : program_->inputs) declare("input", each);
    for (const Variable& each : program_->state) declare("state", each);
    for (const Instruction& each : program_->instructions) text_ += line_of(each) + "\n";
    if (!program_->outputs.empty()) text_ += "return " + names_of(program_->outputs) + "\n";
    if (!text_.empty()) text_.pop_back();
    return text_;
  }

 private:
  void declare(const char* role, const Variable& variable) {
    if (!variable.name.empty()) names_[variable.slot] = variable.name;
    text_ += message("{} {}: {}\n", role, name_of(variable.slot), describe_type(variable));
  }

  std::string name_of(Slot slot) const {
    if (slot < 0) return "_";
    const auto found = names_.find(slot);
    return found != names_.end() ? found->second : message("%{}", slot);
  }

  std::string names_of(const std::vector<Slot>& slots) const {
    Texts names;
    for (const Slot slot : slots) names.push_back(name_of(slot));
    return joined(names);
  }

  std::string argument(const Instruction& instruction, size_t index) const {
    const Value& value = instruction.args[index];
    const ArgInfo& arg = instruction.op->args[index];
    const std::string label = arg.type <= ArgType::TensorList ? "" : message("{}=", arg.name);
    Texts items = items_of(value);
    for (const Use& use : instruction.uses) {
      if (use.argument != index) continue;
      if (use.position == kWhole) return label + name_of(use.slot);
      items[use.position] = name_of(use.slot);
    }
    const auto* ints = value.get_if<Ints>();
    const bool is_list = !items.empty() && (ints == nullptr || !ints->is_bare());
    return label + (is_list ? "[" + joined(items) + "]" : to_string(value));
  }

  std::string line_of(const Instruction& instruction) const {
    Texts arguments;
    for (size_t i = 0; i < instruction.args.size(); ++i) {
      arguments.push_back(argument(instruction, i));
    }
    const std::string results = names_of(instruction.results);
    const bool gives_any = results.find('%') != std::string::npos;
    std::string line = message("{}{}({})", gives_any ? results + " = " : "", instruction.op->name,
                               joined(arguments));
    const Mode& mode = program_->modes[instruction.mode];
    if (mode.records_history != program_->modes[0].records_history) {
      line += mode.records_history ? " enable_grad" : " no_grad";
    }
    return mode.auto_cast ? message("{} auto_cast({})", line, mode.auto_cast->dtype) : line;
  }

  const Program* program_;
  std::map<Slot, std::string> names_;
  std::string text_;
};

}  // namespace

std::string describe_type(const Variable& variable) {
  Texts sizes;
  for (const int64_t size : variable.shape) {
    sizes.push_back(size == kAnySize ? "?" : std::to_string(size));
  }
  return message("{}[{}]", variable.dtype, joined(sizes));
}

std::string to_string(const Program& program) { return Printer(program).print(); }

}  // namespace gs::program
