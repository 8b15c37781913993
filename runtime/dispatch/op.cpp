#include "runtime/dispatch/op.h"

#include <map>
#include <utility>

#include "runtime/base/fork_safe_mutex.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/inner_call.h"

namespace gs {
namespace {

using OpTable = std::map<std::pair<std::string_view, std::string_view>, const OpInfo*>;

constinit ForkSafeMutex mutex;

OpTable& table() {
  static auto* const ops = new OpTable;
  return *ops;
}

}  // namespace

OpRegistration::OpRegistration(std::initializer_list<const OpInfo*> ops) {
  const std::lock_guard lock(mutex);
  for (const OpInfo* op : ops) table()[{op->registry, op->name}] = op;
}

const OpInfo* find_op(std::string_view name, std::string_view registry) {
  const std::lock_guard lock(mutex);
  const auto found = table().find({registry, name});
  return found == table().end() ? nullptr : found->second;
}

std::vector<const OpInfo*> ops_named(std::string_view name) {
  const std::lock_guard lock(mutex);
  std::vector<const OpInfo*> ops;
  for (const auto& [key, op] : table()) {
    if (key.second == name) ops.push_back(op);
  }
  return ops;
}

std::vector<const OpInfo*> all_ops(std::string_view registry) {
  const std::lock_guard lock(mutex);
  std::vector<const OpInfo*> ops;
  for (const auto& [key, op] : table()) {
    if (key.first == registry) ops.push_back(op);
  }
  return ops;
}

void check_input(const OpInfo& op, size_t index, const Tensor& tensor) {
  const ArgInfo& arg = op.args[index];
  if (!tensor.defined()) {
    if (!arg.optional) fail<TypeError>("'{}' must be a tensor, got None", arg.name);
  } else if (!arg.dtypes.contains(tensor.dtype())) {
    fail<TypeError>("{} is {}, but must be one of: {}", input_name(op, arg), tensor.dtype(),
                    arg.dtypes);
  }
}

void check_input(const OpInfo& op, size_t index, const TensorList& tensors) {
  for (const Tensor& tensor : tensors) check_input(op, index, tensor);
}

}  // namespace gs
