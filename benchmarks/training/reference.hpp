#pragma once

#include <vector>

#include "model.hpp"

namespace builtin {

struct Example {
  /// The latest first. Near the start of a sequence there are fewer than a window.
  std::vector<std::uint8_t> recent;
  std::uint8_t next = 0;

  bool operator<(const Example& other) const {
    return next != other.next ? next < other.next : recent < other.recent;
  }
};

/// The model in fp64, in plain loops over one example at a time. Repeats are worked out once.
class Reference {
 public:
  /// With the initial weights.
  Reference(Model model, std::uint64_t seed);

  std::vector<double> losses(const std::vector<Example>& examples) const;
  /// Of the mean loss.
  std::vector<double> gradient(const std::vector<Example>& examples) const;

  std::vector<double> weights;

 private:
  using Vector = std::vector<double>;
  struct Pass {
    /// What enters each layer, and the head.
    std::vector<Vector> xs;
    /// Of each layer, before and after the softsign.
    std::vector<Vector> sums;
    std::vector<Vector> activations;
    Vector probabilities;
  };

  Pass forward(const Example& example) const;
  void add_gradient(const Example& example, double share, Vector& gradient) const;

  Model model_;
};

}  // namespace builtin
