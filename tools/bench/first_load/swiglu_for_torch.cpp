// The least that fuses SwiGLU in a PyTorch extension: float32, one shape and the first order.
#include <torch/extension.h>

#include <cmath>

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct SwiGlu : torch::autograd::Function<SwiGlu> {
  static torch::Tensor forward(AutogradContext* context, torch::Tensor gate, torch::Tensor up) {
    gate = gate.contiguous();
    up = up.contiguous();
    context->save_for_backward({gate, up});
    torch::Tensor out = torch::empty_like(gate);
    const float* g = gate.data_ptr<float>();
    const float* u = up.data_ptr<float>();
    float* y = out.data_ptr<float>();
    for (int64_t i = 0, n = out.numel(); i < n; ++i) y[i] = g[i] / (1 + std::exp(-g[i])) * u[i];
    return out;
  }

  static variable_list backward(AutogradContext* context, variable_list grads) {
    const variable_list saved = context->get_saved_variables();
    const torch::Tensor grad = grads[0].contiguous();
    variable_list results{torch::empty_like(grad), torch::empty_like(grad)};
    const float* g = saved[0].data_ptr<float>();
    const float* u = saved[1].data_ptr<float>();
    const float* dy = grad.data_ptr<float>();
    float* dg = results[0].data_ptr<float>();
    float* du = results[1].data_ptr<float>();
    for (int64_t i = 0, n = grad.numel(); i < n; ++i) {
      const float s = 1 / (1 + std::exp(-g[i]));
      dg[i] = dy[i] * u[i] * s * (1 + g[i] * (1 - s));
      du[i] = dy[i] * g[i] * s;
    }
    return results;
  }
};

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("swiglu",
             [](torch::Tensor gate, torch::Tensor up) { return SwiGlu::apply(gate, up); });
}
