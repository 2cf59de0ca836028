#pragma once

#include <cmath>
#include <cstdint>

#include "../kernels/language_model.h"

namespace builtin {

namespace lm = language_model;

/// A byte-level language model. Each position predicts the next byte from the last few:
///
///     x = their embeddings, side by side
///     x += softsign(x * up) * down      in each layer
///     logits = x * head
///
/// The weights start as standard normal numbers and each product is scaled instead, which lets one
/// learning rate suit every matrix and any depth.
struct Model {
  static constexpr std::size_t embedding_size = lm::vocabulary * lm::embedding_width;
  static constexpr std::size_t layer_matrix_size = lm::width * lm::hidden;
  static constexpr std::size_t head_size = lm::width * lm::vocabulary;

  // Where each row-major matrix starts among the weights. The embedding comes first.
  std::size_t up(std::size_t layer) const { return embedding_size + 2 * layer * layer_matrix_size; }
  std::size_t down(std::size_t layer) const { return up(layer) + layer_matrix_size; }
  std::size_t head() const { return up(layers); }
  std::size_t size() const { return head() + head_size; }

  double up_scale() const { return 1 / std::sqrt(lm::width); }
  double down_scale() const { return 1 / std::sqrt(lm::hidden * layers); }
  double head_scale() const { return 1 / std::sqrt(lm::width); }

  std::size_t layers;
};

}  // namespace builtin
