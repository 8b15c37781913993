// Fits y = 3x - 1 by gradient descent, with no Python. docs/cpp.md shows how to compile it.
#include <gradsmith/gradsmith.h>

#include <cstdio>

int main() {
  gs::seed(1);
  const gs::Tensor x = gs::randn({64, 1});
  const gs::Tensor y = 3 * x - 1;

  const gs::Tensor weight = gs::zeros({1, 1});
  const gs::Tensor bias = gs::zeros({1});
  for (const gs::Tensor& parameter : {weight, bias}) gs::set_stop_gradient(parameter, false);

  for (int step = 0; step < 200; ++step) {
    gs::backward(gs::mse_loss(gs::linear(x, weight, bias), y));
    const gs::NoGrad no_grad;
    for (const gs::Tensor& parameter : {weight, bias}) {
      parameter -= 0.1 * gs::grad_of(parameter);
      gs::clear_grad(parameter);
    }
  }
  std::printf("weight %.3f, bias %.3f\n", gs::item(weight).real(), gs::item(bias).real());
}
