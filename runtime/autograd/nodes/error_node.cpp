#include "runtime/autograd/nodes/error_node.h"

#include "runtime/base/error.h"

namespace gs {
namespace {

class ErrorNode final : public Node {
 public:
  explicit ErrorNode(std::string reason) : Node("refusal"), reason_(std::move(reason)) {}

  void check_saved() const override { throw RuntimeError(reason_); }
  void backward(Gradients& /*grads*/) override { check_saved(); }

 private:
  std::string reason_;
};

}  // namespace

Edge error_edge(const Tensor& tensor, std::span<const Edge> sources, std::string reason) {
  const auto node = make_ref<ErrorNode>(std::move(reason));
  for (const Edge& source : sources) node->connect(source);
  return node->add_output(tensor);
}

}  // namespace gs
