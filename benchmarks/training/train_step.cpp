// A step of data-parallel training, and its comparison with the reference.
#include "train_step.hpp"

#include <algorithm>
#include <memory>

#include "batches.hpp"

namespace builtin {
namespace {

void expect_reference_losses(rs::Setup& setup, const Trainer& trainer) {
  const auto losses = [trainer, seed = setup.seed(), rank = setup.rank()](const rs::Inputs& in) {
    return Reference(trainer.model, seed).losses(check_examples(trainer, in, rank));
  };
  setup.expect_all(trainer.losses, losses, rs::Tolerance{.absolute = 1e-4});
}

void expect_reference_update(rs::Setup& setup, const Trainer& trainer) {
  // Both expectations of a round need the gradient, which is most of the cost of a check.
  const auto known = std::make_shared<std::map<std::uint64_t, std::vector<double>>>();
  const auto gradient = [=, seed = setup.seed()](const rs::Inputs& inputs) {
    std::vector<double>& own = (*known)[inputs.key(trainer.text)];
    if (own.empty()) own = Reference(trainer.model, seed).gradient(check_examples(trainer, inputs));
    return own;
  };
  const auto weights = [=, seed = setup.seed()](const rs::Inputs& inputs) {
    std::vector<double> updated = gradient(inputs);
    for (std::size_t i = 0; i < updated.size(); ++i) {
      updated[i] = lm::initial_weight(seed, i) - trainer.learning_rate * updated[i];
    }
    return updated;
  };

  // Rounding errors in a sum over the tokens grow with their number when terms repeat.
  const double error = 1e-7 + 1e-10 * static_cast<double>(trainer.tokens);
  setup.expect_all(trainer.gradients, gradient, rs::Tolerance{error, 1e-3});
  setup.expect_all(trainer.weights, weights,
                   rs::Tolerance{10 * trainer.learning_rate * error, 1e-6});
  setup.expect_identical(trainer.weights);
}

rs::Workload train_step(rs::Setup& setup) {
  const Trainer trainer(setup);
  restart_for_checks(setup, trainer);
  expect_reference_losses(setup, trainer);
  if (trainer.trains) expect_reference_update(setup, trainer);
  return trainer.workload();
}

/// Far more than fits in memory, and few enough for the sizes of BLAS and for drawing the batches.
std::string why_too_large_to_train(const rs::Case& what) {
  if (what.param<double>("batch") * what.param<double>("ctx") > 1 << 24) {
    return "batch x ctx must be at most 16M";
  }
  return what.param<std::size_t>("layers") > 1024 ? "layers must be at most 1024" : "";
}

[[maybe_unused]] const rs::Benchmark train_step_benchmark =
    register_training("train_step", train_step)
        .description("a data-parallel training step of a small byte-level language model");

}  // namespace

rs::Benchmark register_training(std::string name, rs::SetupFunction setup) {
  rs::Benchmark benchmark(std::move(name));
  benchmark.variant("default", std::move(setup))
      .axis({.name = "batch", .full = {64}, .ci = {2}, .minimum = 1})
      .axis({.name = "ctx", .full = {32, 128}, .ci = {8}, .minimum = 1})
      .axis({.name = "layers", .full = {2, 4}, .ci = {1}, .minimum = 1})
      .axis({.name = "phase", .full = {"train", "forward"}, .allowed = {"train", "forward"}})
      .axis("data", {""})
      .world_sizes({1, 2, 4, 8})
      .skip_if(why_too_large_to_train)
      .normalize([](const rs::Case& what) {
        require_usable_data(what);
        return what.params();
      });
  for (const char* entry : {"embed", "embed_backward", "softsign", "softsign_backward",
                            "cross_entropy", "descend", "prepare_check"}) {
    benchmark.kernel(training_kernel(entry));
  }
  return benchmark;
}

void restart_for_checks(rs::Setup& setup, const Trainer& trainer) {
  setup.fill_for_checks(
      trainer.text, [kernel = setup.kernel(training_kernel("prepare_check")),
                     weights = trainer.weights, text = trainer.text, seed = setup.seed(),
                     rank = setup.rank()](rs::Step& step, const rs::Inputs& inputs) {
        step.launch(kernel, rs::cover(weights.count() / 16), weights, weights.count(), seed, text,
                    text.count(), inputs.key(text), rank);
      });
}

std::vector<Example> check_examples(const Trainer& trainer, const rs::Inputs& inputs, int rank) {
  const std::uint64_t key = inputs.key(trainer.text);
  std::vector<Example> examples;
  for (std::size_t sequence = 0; sequence < trainer.batch; ++sequence) {
    const std::size_t first = sequence * (trainer.ctx + 1);
    for (std::size_t position = 0; position < trainer.ctx; ++position) {
      Example& example = examples.emplace_back();
      example.next = lm::check_byte(key, rank, first + position + 1);
      for (std::size_t back = 0; back < std::min(lm::window, position + 1); ++back) {
        example.recent.push_back(lm::check_byte(key, rank, first + position - back));
      }
    }
  }
  return examples;
}

std::vector<Example> check_examples(const Trainer& trainer, const rs::Inputs& inputs) {
  std::vector<Example> all;
  for (int rank = 0; rank < trainer.world_size; ++rank) {
    const std::vector<Example> own = check_examples(trainer, inputs, rank);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

}  // namespace builtin
