#pragma once

#include "../blas.hpp"
#include "model.hpp"

namespace builtin {

/// The kernel of that name in kernels/train_step.cu.
rs::KernelChoice training_kernel(const char* entry);

/// One rank's part in data-parallel training: its buffers, and the operations of a step.
class Trainer {
 public:
  explicit Trainer(rs::Setup& setup);

  /// A replay is one step on the next batch, from the weights that the step before left.
  rs::Workload workload() const;

  Model model;
  /// False in the phase "forward", which has neither gradients nor an update.
  bool trains;
  int world_size;
  std::size_t batch;
  std::size_t ctx;
  std::size_t tokens;
  float learning_rate;
  /// This step's `batch` sequences of ctx + 1 bytes.
  rs::Buffer text;
  /// Of each token.
  rs::Buffer losses;
  /// Of the mean loss over all ranks.
  rs::Buffer gradients;
  rs::Buffer weights;

 private:
  void forward(rs::Step& step) const;
  void backward(rs::Step& step) const;
  void update(rs::Step& step) const;

  /// output = scale * input * matrix, for each token.
  struct Linear {
    std::size_t first_weight;
    std::size_t inputs;
    std::size_t outputs;
    double scale;
  };
  Linear up(std::size_t layer) const;
  Linear down(std::size_t layer) const;
  Linear head() const;
  /// These add `kept` times what `output` or `input_gradient` held.
  void apply(rs::Step& step, const Linear& linear, rs::Buffer input, rs::Buffer output,
             double kept = 0) const;
  void propagate(rs::Step& step, const Linear& linear, rs::Buffer input, rs::Buffer output_gradient,
                 rs::Buffer input_gradient, double kept = 0) const;

  /// What enters a layer, and what is inside it. Only training keeps them apart for each layer.
  rs::Buffer x(std::size_t layer) const;
  rs::Buffer activations(std::size_t layer) const;

  Blas blas_;
  rs::Buffer xs_;
  rs::Buffer activations_;
  rs::Buffer logits_;
  rs::Buffer x_gradient_;
  rs::Buffer activation_gradient_;
  rs::Kernel embed_;
  rs::Kernel embed_backward_;
  rs::Kernel softsign_;
  rs::Kernel softsign_backward_;
  rs::Kernel cross_entropy_;
  rs::Kernel descend_;
};

}  // namespace builtin
