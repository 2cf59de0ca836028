#include "trainer.hpp"

#include <algorithm>
#include <numeric>

#include "batches.hpp"

namespace builtin {
namespace {

/// Steps take turns with this many.
constexpr std::size_t drawn_batches = 64;
constexpr std::size_t warp_size = 32;

rs::Buffer initial_weights(rs::Setup& setup, const Model& model) {
  std::vector<float> weights(model.size());
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = lm::initial_weight(setup.seed(), i);
  return setup.persistent(weights);
}

/// The gradient of a handful of tokens is so noisy that the full rate would diverge.
float learning_rate_for(std::size_t tokens_of_all_ranks) {
  return std::min(20.0F, static_cast<float>(tokens_of_all_ranks) / 2);
}

/// Four items for each thread, which keeps more loads in flight.
rs::Grid elementwise(rs::Buffer buffer) { return rs::cover(buffer.count() / 4); }

}  // namespace

rs::KernelChoice training_kernel(const char* entry) {
  return [entry](const rs::Case&) { return rs::KernelSpec{"train_step", entry}; };
}

Trainer::Trainer(rs::Setup& setup)
    : model{setup.param<std::size_t>("layers")},
      trains(setup.param<std::string>("phase") == "train"),
      world_size(setup.world_size()),
      batch(setup.param<std::size_t>("batch")),
      ctx(setup.param<std::size_t>("ctx")),
      tokens(batch * ctx),
      learning_rate(learning_rate_for(tokens * static_cast<std::size_t>(world_size))),
      text(setup.in_place(rs::DataType::uint8, {batch, ctx + 1})),
      losses(setup.output<float>({batch, ctx})),
      gradients(setup.output<float>(trains ? model.size() : 0)),
      weights(initial_weights(setup, model)),
      blas_(setup, rs::DataType::fp32),
      xs_(setup.scratch(rs::DataType::fp32, {trains ? model.layers + 1 : 1, tokens, lm::width})),
      activations_(
          setup.scratch(rs::DataType::fp32, {trains ? model.layers : 1, tokens, lm::hidden})),
      logits_(setup.scratch(rs::DataType::fp32, {tokens, lm::vocabulary})),
      x_gradient_(setup.scratch(rs::DataType::fp32, {trains ? tokens : 0, lm::width})),
      activation_gradient_(setup.scratch(rs::DataType::fp32, {trains ? tokens : 0, lm::hidden})),
      embed_(setup.kernel(training_kernel("embed"))),
      embed_backward_(setup.kernel(training_kernel("embed_backward"))),
      softsign_(setup.kernel(training_kernel("softsign"))),
      softsign_backward_(setup.kernel(training_kernel("softsign_backward"))),
      cross_entropy_(setup.kernel(training_kernel("cross_entropy"))),
      descend_(setup.kernel(training_kernel("descend"))) {
  const auto batches = setup.persistent(draw_sequences(setup, drawn_batches * batch));
  setup.fill(
      text, [batches, to = text, next = std::size_t{0}](rs::Step& step, const rs::Inputs&) mutable {
        step.copy(batches.slice(next++ % drawn_batches * to.count(), to.count()), to);
      });
}

rs::Workload Trainer::workload() const {
  const std::size_t all_tokens = tokens * static_cast<std::size_t>(world_size);
  const std::size_t multiply_adds = all_tokens * (model.size() - Model::embedding_size);
  return {.run =
              [*this](rs::Step& step) {
                forward(step);
                if (!trains) return;
                backward(step);
                update(step);
              },
          .work = {.flops = (trains ? 6 : 2) * static_cast<double>(multiply_adds),
                   .tokens = all_tokens},
          .max_batch = 1,
          .metrics =
              [losses = losses](const rs::Measured& measured) {
                const std::vector<double> each = measured.values(losses);
                const double total = std::accumulate(each.begin(), each.end(), 0.0);
                return std::map<std::string, double>{{"loss", total / double(each.size())}};
              }};
}

void Trainer::forward(rs::Step& step) const {
  step.launch(embed_, rs::cover(tokens * lm::width), text, weights, x(0), tokens, ctx);
  for (std::size_t layer = 0; layer < model.layers; ++layer) {
    const rs::Buffer inner = activations(layer);
    apply(step, up(layer), x(layer), inner);
    step.launch(softsign_, elementwise(inner), inner, inner.count());
    if (trains) step.copy(x(layer), x(layer + 1));
    apply(step, down(layer), inner, x(layer + 1), 1);
  }
  apply(step, head(), x(model.layers), logits_);
  const float share =
      trains ? 1 / (static_cast<float>(tokens) * static_cast<float>(world_size)) : 0;
  step.launch(cross_entropy_, rs::cover(tokens * warp_size), text, logits_, losses, tokens, ctx,
              share);
}

void Trainer::backward(rs::Step& step) const {
  propagate(step, head(), x(model.layers), logits_, x_gradient_);
  for (std::size_t layer = model.layers; layer-- > 0;) {
    const rs::Buffer inner = activations(layer);
    propagate(step, down(layer), inner, x_gradient_, activation_gradient_);
    step.launch(softsign_backward_, elementwise(inner), inner, activation_gradient_, inner.count());
    propagate(step, up(layer), x(layer), activation_gradient_, x_gradient_, 1);
  }
  step.zero(gradients.slice(0, Model::embedding_size));
  step.launch(embed_backward_, rs::cover(tokens * lm::width), text, x_gradient_, gradients, tokens,
              ctx);
}

void Trainer::update(rs::Step& step) const {
  step.all_reduce(gradients, gradients);
  step.launch(descend_, elementwise(weights), weights, gradients, weights.count(), learning_rate);
}

Trainer::Linear Trainer::up(std::size_t layer) const {
  return {model.up(layer), lm::width, lm::hidden, model.up_scale()};
}

Trainer::Linear Trainer::down(std::size_t layer) const {
  return {model.down(layer), lm::hidden, lm::width, model.down_scale()};
}

Trainer::Linear Trainer::head() const {
  return {model.head(), lm::width, lm::vocabulary, model.head_scale()};
}

void Trainer::apply(rs::Step& step, const Linear& linear, rs::Buffer input, rs::Buffer output,
                    double kept) const {
  const rs::Buffer matrix = weights.slice(linear.first_weight, linear.inputs * linear.outputs);
  blas_.multiply(
      step, {{input}, {matrix}, output, tokens, linear.outputs, linear.inputs, linear.scale, kept});
}

void Trainer::propagate(rs::Step& step, const Linear& linear, rs::Buffer input,
                        rs::Buffer output_gradient, rs::Buffer input_gradient, double kept) const {
  const auto [first, inputs, outputs, scale] = linear;
  const rs::Buffer matrix = weights.slice(first, inputs * outputs);
  const rs::Buffer gradient = gradients.slice(first, inputs * outputs);
  blas_.multiply(step,
                 {transposed(input), {output_gradient}, gradient, inputs, outputs, tokens, scale});
  blas_.multiply(step, {{output_gradient},
                        transposed(matrix),
                        input_gradient,
                        tokens,
                        inputs,
                        outputs,
                        scale,
                        kept});
}

rs::Buffer Trainer::x(std::size_t layer) const {
  return xs_.slice(trains ? layer * tokens * lm::width : 0, tokens * lm::width);
}

rs::Buffer Trainer::activations(std::size_t layer) const {
  return activations_.slice(trains ? layer * tokens * lm::hidden : 0, tokens * lm::hidden);
}

}  // namespace builtin
