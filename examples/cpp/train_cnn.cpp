// Trains a convolutional network to tell which way a stroke runs, with no Python and no data files.
#include <gradsmith/gradsmith.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

namespace {

constexpr int64_t kSide = 16;
constexpr int64_t kStrokeReach = 3;  // From the middle of a stroke to each end.
constexpr double kNoise = 0.3;
// A class is a step in rows and columns: across, down, and along the two diagonals.
constexpr std::array<std::array<int64_t, 2>, 4> kDirections{{{0, 1}, {1, 0}, {1, 1}, {1, -1}}};

struct Batch {
  gs::Tensor images;
  gs::Tensor labels;
};

// Each image has one stroke at a random place, under noise.
Batch draw_batch(std::mt19937& random, int64_t count) {
  std::uniform_int_distribution<int64_t> any_label(0, kDirections.size() - 1);
  std::uniform_int_distribution<int64_t> any_middle(kStrokeReach, kSide - 1 - kStrokeReach);
  std::vector<float> pixels(count * kSide * kSide);
  std::vector<int64_t> labels(count);
  for (int64_t image = 0; image < count; ++image) {
    labels[image] = any_label(random);
    const auto [down, across] = kDirections[labels[image]];
    const int64_t row = any_middle(random);
    const int64_t column = any_middle(random);
    for (int64_t step = -kStrokeReach; step <= kStrokeReach; ++step) {
      pixels[(image * kSide + row + step * down) * kSide + column + step * across] = 1;
    }
  }
  const gs::Tensor strokes = gs::to_tensor(pixels, {count, 1, kSide, kSide});
  return {strokes + kNoise * gs::randn(strokes.shape()), gs::to_tensor(labels, {count})};
}

// The weight and the bias of one layer, as He et al. initialise them.
struct Layer {
  Layer(const gs::Dims& shape, int64_t outputs) : bias(gs::zeros({outputs})) {
    const int64_t inputs = gs::numel_of(shape) / outputs;
    weight = gs::randn(shape) * std::sqrt(2.0 / static_cast<double>(inputs));
    gs::set_stop_gradient(weight, false);
    gs::set_stop_gradient(bias, false);
  }

  gs::Tensor weight;
  gs::Tensor bias;
};

struct Network {
  gs::Tensor operator()(const gs::Tensor& images) const {
    gs::Tensor x = images;
    for (const Layer& layer : {first, second}) {
      x = gs::conv2d(x, layer.weight, layer.bias, /*stride=*/1, /*padding=*/1);
      x = gs::max_pool2d(gs::relu(x), 2)[0];
    }
    // A stroke may be anywhere, so each channel's strongest response is what counts.
    return gs::linear(gs::max(x, gs::Ints{2, 3}), last.weight, last.bias);
  }

  gs::TensorList parameters() const {
    return {first.weight, first.bias, second.weight, second.bias, last.weight, last.bias};
  }

  Layer first{{8, 1, 3, 3}, 8};
  Layer second{{16, 8, 3, 3}, 16};
  Layer last{{16, kDirections.size()}, kDirections.size()};
};

double accuracy(const Network& network, const Batch& batch) {
  const gs::NoGrad no_grad;
  return gs::item(gs::mean(gs::argmax(network(batch.images), 1) == batch.labels)).real();
}

void train() {
  gs::seed(1);
  std::mt19937 random(1);
  const Batch test = draw_batch(random, 1000);
  const Network network;
  gs::optimizer::AdamW optimizer(network.parameters(), {.learning_rate = 0.01});

  std::printf("test accuracy before: %.1f%%\n", 100 * accuracy(network, test));
  for (int step = 1; step <= 300; ++step) {
    const Batch batch = draw_batch(random, 32);
    const gs::Tensor loss = gs::cross_entropy(network(batch.images), batch.labels);
    gs::backward(loss);
    optimizer.step();
    optimizer.clear_grad();
    if (step % 50 == 0) std::printf("step %d: loss %.4f\n", step, gs::item(loss).real());
  }
  std::printf("test accuracy after: %.1f%%\n", 100 * accuracy(network, test));
}

}  // namespace

int main() {
  try {
    train();
  } catch (const gs::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
