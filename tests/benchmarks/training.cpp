// The training step of train_step, under checks that the benchmark itself does not make.
#include <algorithm>
#include <memory>
#include <numeric>

#include "training/train_step.hpp"

namespace builtin {
namespace {

/// No backward pass has a part in this.
double central_difference(Reference reference, const std::vector<Example>& examples,
                          std::size_t weight) {
  constexpr double step = 1e-5;
  const auto mean_loss_after = [&](double change) {
    reference.weights[weight] += change;
    const std::vector<double> losses = reference.losses(examples);
    return std::accumulate(losses.begin(), losses.end(), 0.0) / double(losses.size());
  };
  const double above = mean_loss_after(step);
  return (above - mean_loss_after(-2 * step)) / (2 * step);
}

/// Varies a weight of each matrix, and of each byte's embedding.
rs::Workload against_finite_differences(rs::Setup& setup) {
  const Trainer trainer(setup);
  restart_for_checks(setup, trainer);
  const auto reference = std::make_shared<const Reference>(trainer.model, setup.seed());
  const auto expect_slope = [&](std::size_t weight) {
    const auto slope = [=](const rs::Inputs& inputs, std::size_t) {
      const std::vector<Example> examples = check_examples(trainer, inputs);
      const bool is_used = weight >= Model::embedding_size ||
                           std::ranges::any_of(examples, [&](const Example& example) {
                             return example.recent.front() == weight / lm::embedding_width;
                           });
      return is_used ? central_difference(*reference, examples, weight) : 0;
    };
    setup.expect(trainer.gradients.slice(weight, 1), slope, rs::Tolerance{2e-8, 1e-3});
  };

  // In the first row, which is for the latest byte and so never meets the padding's zeros.
  const std::size_t column = 5 + static_cast<std::size_t>(setup.rank());
  for (std::size_t byte = 0; byte < lm::vocabulary; ++byte) {
    expect_slope(byte * lm::embedding_width + column);
  }
  for (std::size_t layer = 0; layer < trainer.model.layers; ++layer) {
    expect_slope(trainer.model.up(layer) + column);
    expect_slope(trainer.model.down(layer) + column);
  }
  expect_slope(trainer.model.head() + column);
  return trainer.workload();
}

/// The checks see the weights that all the timed steps have left.
rs::Workload without_restart(rs::Setup& setup) {
  const Trainer trainer(setup);
  setup.expect_identical(trainer.weights);
  return trainer.workload();
}

[[maybe_unused]] const rs::Benchmark training_benchmarks[]{
    register_training("train_against_finite_differences", against_finite_differences),
    register_training("train_without_restart", without_restart)};

}  // namespace
}  // namespace builtin
