// Runs a model that Python's `jit.save` wrote. docs/cpp.md shows how to compile it.
//
//   run_saved PREFIX [VALUES...]
//
// The values fill the model's one input in row-major order, and decide the size of an open axis.
// Without any, it prints the program.
#include <gradsmith/gradsmith.h>

#include <iostream>
#include <string>
#include <vector>

int main(int count, char** arguments) try {
  if (count < 2) {
    std::cerr << "usage: run_saved PREFIX [VALUES...]\n";
    return 2;
  }
  gs::SavedModel model(arguments[1]);
  const gs::program::Program& program = model.program();
  if (count == 2) {
    std::cout << to_string(program) << '\n';
    return 0;
  }

  std::vector<double> values;
  for (int i = 2; i < count; ++i) values.push_back(std::stod(arguments[i]));
  const gs::program::Variable& input = program.inputs.at(0);
  const gs::Tensor flat = gs::to_tensor(values, {count - 2}, input.dtype);

  const gs::NoGrad inference;
  for (const gs::Tensor& result : model.run({gs::reshape(flat, input.shape)})) {
    for (const double value : gs::to_vector<double>(result)) std::cout << value << ' ';
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
