#include "reference.hpp"

#include <map>

namespace builtin {
namespace {

/// `output` + scale * input * matrix.
std::vector<double> add_product(std::vector<double> output, const std::vector<double>& input,
                                const double* matrix, double scale) {
  for (const double element : input) {
    for (double& sum : output) sum += scale * element * *matrix++;
  }
  return output;
}

/// Adds that product's gradient to `matrix_gradient`, and returns the gradient of `input`.
std::vector<double> differentiate_product(const std::vector<double>& output_gradient,
                                          const std::vector<double>& input, const double* matrix,
                                          double scale, double* matrix_gradient) {
  std::vector<double> input_gradient;
  for (const double element : input) {
    double sum = 0;
    for (const double slope : output_gradient) {
      *matrix_gradient++ += scale * element * slope;
      sum += scale * *matrix++ * slope;
    }
    input_gradient.push_back(sum);
  }
  return input_gradient;
}

/// The weight that element `i` of the embedded example comes from.
std::size_t embedding_index(const Example& example, std::size_t i) {
  return example.recent[i / lm::embedding_width] * lm::embedding_width + i % lm::embedding_width;
}

}  // namespace

Reference::Reference(Model model, std::uint64_t seed) : weights(model.size()), model_(model) {
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = lm::initial_weight(seed, i);
}

std::vector<double> Reference::losses(const std::vector<Example>& examples) const {
  std::map<Example, double> known;
  Vector each;
  for (const Example& example : examples) {
    const auto [entry, is_new] = known.try_emplace(example);
    if (is_new) entry->second = -std::log(forward(example).probabilities[example.next]);
    each.push_back(entry->second);
  }
  return each;
}

std::vector<double> Reference::gradient(const std::vector<Example>& examples) const {
  std::map<Example, double> shares;
  for (const Example& example : examples) shares[example] += 1 / double(examples.size());
  Vector sum(weights.size());
  for (const auto& [example, share] : shares) add_gradient(example, share, sum);
  return sum;
}

Reference::Pass Reference::forward(const Example& example) const {
  Pass pass;
  Vector x(lm::width);
  for (std::size_t i = 0; i < example.recent.size() * lm::embedding_width; ++i) {
    x[i] = weights[embedding_index(example, i)];
  }
  for (std::size_t layer = 0; layer < model_.layers; ++layer) {
    pass.xs.push_back(x);
    Vector inner =
        add_product(Vector(lm::hidden), x, &weights[model_.up(layer)], model_.up_scale());
    pass.sums.push_back(inner);
    for (double& value : inner) value /= 1 + std::abs(value);
    pass.activations.push_back(inner);
    x = add_product(x, inner, &weights[model_.down(layer)], model_.down_scale());
  }
  pass.xs.push_back(x);

  pass.probabilities =
      add_product(Vector(lm::vocabulary), x, &weights[model_.head()], model_.head_scale());
  double total = 0;
  for (double& value : pass.probabilities) total += value = std::exp(value);
  for (double& value : pass.probabilities) value /= total;
  return pass;
}

void Reference::add_gradient(const Example& example, double share, Vector& gradient) const {
  const auto through = [&](std::size_t matrix, double scale, const Vector& input,
                           const Vector& slopes) {
    return differentiate_product(slopes, input, &weights[matrix], scale, &gradient[matrix]);
  };
  const Pass pass = forward(example);
  Vector logits = pass.probabilities;
  logits[example.next] -= 1;
  for (double& slope : logits) slope *= share;

  Vector x = through(model_.head(), model_.head_scale(), pass.xs.back(), logits);
  for (std::size_t layer = model_.layers; layer-- > 0;) {
    Vector inner = through(model_.down(layer), model_.down_scale(), pass.activations[layer], x);
    for (std::size_t i = 0; i < inner.size(); ++i) {
      inner[i] /= std::pow(1 + std::abs(pass.sums[layer][i]), 2);
    }
    const Vector branch = through(model_.up(layer), model_.up_scale(), pass.xs[layer], inner);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] += branch[i];
  }
  for (std::size_t i = 0; i < example.recent.size() * lm::embedding_width; ++i) {
    gradient[embedding_index(example, i)] += x[i];
  }
}

}  // namespace builtin
