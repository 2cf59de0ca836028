#include "worker/protocol/scorecard.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/text.hpp"

namespace ranksweep {
namespace {

/// The distance between the type's smallest numbers. GPUs may flush those of bf16 and fp32 to 0.
double smallest_step(DataType type) {
  switch (type) {
    case DataType::fp8e4m3: return 0x1p-9;
    case DataType::fp8e5m2: return 0x1p-16;
    case DataType::fp16: return 0x1p-24;
    case DataType::fp64: return 0x1p-1022;
    default: return 0x1p-126;
  }
}

/// The least magnitude among the masks, which are huge and far above all other values.
double least_mask_in(std::span<const double> sorted_magnitudes, bool are_all_negative) {
  // The smallest mask in common use is -10000, which bf16 rounds down.
  constexpr double huge = 9984;
  constexpr double gap = 64;
  const auto first = std::ranges::lower_bound(sorted_magnitudes, huge);
  const bool are_all_equal = sorted_magnitudes.front() == sorted_magnitudes.back();
  if (are_all_equal && are_all_negative && first != sorted_magnitudes.end()) return *first / 2;
  const auto below_gap = std::adjacent_find(
      first == sorted_magnitudes.begin() ? first : first - 1, sorted_magnitudes.end(),
      [](double lower, double upper) { return upper >= gap * lower; });
  if (below_gap == sorted_magnitudes.end()) return std::numeric_limits<double>::infinity();
  // Larger values above a gap are no masks if they vary: then the few below it are the exceptions.
  const std::span above(below_gap + 1, sorted_magnitudes.end());
  const bool is_repeated = above[above.size() / 4] >= 0.95 * above[above.size() / 2];
  return is_repeated ? above.front() / 2 : std::numeric_limits<double>::infinity();
}

}  // namespace

Scale scale_of(std::span<const double> values) {
  constexpr std::size_t most_sorted = 4096;
  // An odd step, so that it does not keep to one column.
  const std::size_t step = values.size() / most_sorted | 1;
  std::vector<double> sample;
  bool are_all_negative = true;
  for (std::size_t i = 0, seen = 0; i < values.size(); ++i) {
    if (values[i] == 0 || !std::isfinite(values[i])) continue;
    if (seen++ % step == 0 || sample.size() < enough_for_a_scale)
      sample.push_back(std::abs(values[i]));
    are_all_negative = are_all_negative && values[i] < 0;
  }
  if (sample.empty()) return {};
  std::ranges::sort(sample);

  Scale scale{.least_mask = least_mask_in(sample, are_all_negative)};
  sample.erase(std::ranges::lower_bound(sample, scale.least_mask), sample.end());
  if (sample.empty()) return scale;
  scale.ceiling = 8 * sample[sample.size() * 3 / 4];
  double squares = 0;
  double count = 0;
  for (const double value : values) {
    if (!(std::abs(value) < scale.least_mask)) continue;
    const double fraction = std::min(std::abs(value) / scale.ceiling, 1.0);
    squares += fraction * fraction;
    ++count;
  }
  scale.typical = scale.ceiling * std::sqrt(squares / count);
  return scale;
}

ErrorLimits default_limits(DataType type, int world_size, Scale scale, std::size_t count) {
  if (!is_floating(type)) return {};
  // Zeros have no scale of their own, and are most likely what is left of the seeded data.
  const double size = scale.typical > 0 ? scale.typical : 1;
  // Approximate instructions and long sums cost wide types more than a few roundings.
  const double least = type == DataType::fp64 ? 1e-12 : 1e-5;
  const double ranks = std::sqrt(world_size);
  const double underflow = smallest_step(type) * ranks;
  const double each = std::max(least, 2 * epsilon(type) * ranks);

  // One rounding has a root mean square of 0.21 epsilon, and a sum that rounds after each rank
  // 0.15 epsilon * sqrt(ranks). This leaves room for such a sum and a dozen other roundings.
  const double typical = std::max(2 * least, epsilon(type) * std::hypot(0.9, 0.25 * ranks));
  const double chance = 1 / std::sqrt(static_cast<double>(count));
  // A factor that all elements share may be rounded, but no arithmetic is coarser than bf16.
  const double shared = std::max(4 * least, 2 * std::min(epsilon(type), epsilon(DataType::bf16)));
  return {.each = {each * size + underflow, each},
          .rms = typical * (1 + 6 * chance) * size + underflow / 2,
          .bias = shared + 0.1 * epsilon(type) * ranks + 4 * typical * chance + underflow / size,
          .scale = scale};
}

Errors compare_values(std::span<const double> expected, std::span<const double> got,
                      const ErrorLimits& limits) {
  Errors found;
  double count = 0;
  double error_squares = 0;
  double products = 0;
  double expected_squares = 0;
  {
    device::Comparer compare(&found.elements);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double magnitude = std::abs(expected[i]);
      compare(i, expected[i], got[i], limits.each.absolute + limits.each.relative * magnitude);
      if (!(magnitude < limits.scale.least_mask) || !std::isfinite(got[i])) continue;
      const double weight = magnitude > limits.scale.ceiling ? limits.scale.ceiling / magnitude : 1;
      const double value = weight * expected[i];
      const double error = weight * got[i] - value;
      ++count;
      error_squares += error * error;
      products += error * value;
      expected_squares += value * value;
    }
  }
  found.rms = std::sqrt(error_squares / std::max(count, 1.0));
  found.bias = expected_squares > 0 ? products / expected_squares : 0;
  return found;
}

bool is_within(const Errors& found, const ErrorLimits& limits) {
  return found.elements.count == 0 && !(found.rms > limits.rms) &&
         !(std::abs(found.bias) > limits.bias);
}

Scorecard::Findings& Scorecard::findings_of(std::size_t result) {
  findings_.resize(std::max(findings_.size(), result + 1));
  return findings_[result];
}

std::vector<Scorecard::Findings> Scorecard::aligned_findings() const {
  std::vector<Findings> aligned = findings_;
  aligned.resize(static_cast<std::size_t>(control_.max(static_cast<double>(aligned.size()))));
  return aligned;
}

Errors Scorecard::compare(std::size_t result, std::span<const double> expected,
                          std::span<double> got, const ErrorLimits& limits, bool are_from_user) {
  const Errors found = compare_values(expected, got, limits);
  add(result, found.elements);
  Sharpness& sharpness = findings_of(result).sharpness;
  if (sharpness == Sharpness::sharp || found.elements.expected_squares == 0) return found;

  const auto passes = [&](double factor) {
    std::ranges::transform(expected, got.begin(), [=](double value) { return factor * value; });
    return is_within(compare_values(expected, got, limits), limits);
  };
  // Whoever gives a tolerance may mean to allow a tenth.
  sharpness = std::max(sharpness, passes(0)                       ? Sharpness::passes_zeros
                                  : !are_from_user && passes(0.9) ? Sharpness::passes_a_tenth_off
                                                                  : Sharpness::sharp);
  return found;
}

void Scorecard::add(std::size_t result, const device::Mismatches& found) {
  device::Mismatches& total = findings_of(result).errors;
  total.worst_error = std::max(total.worst_error, found.worst_error);
  total.compared += found.compared;
  total.error_squares += found.error_squares;
  total.expected_squares += found.expected_squares;
}

void Scorecard::note_wrong(std::uint64_t elements) {
  if (wrong_elements_ == 0) wrong_elements_ = elements;
}

std::uint64_t Scorecard::wrong_elements() const {
  return static_cast<std::uint64_t>(control_.sum(static_cast<double>(wrong_elements_)));
}

Metrics Scorecard::errors() const {
  std::vector<double> worst;
  std::vector<double> sums;
  for (const Findings& findings : aligned_findings()) {
    const device::Mismatches& errors = findings.errors;
    worst.push_back(errors.worst_error);
    sums.insert(sums.end(), {static_cast<double>(errors.compared), errors.error_squares,
                             errors.expected_squares});
  }
  control_.maximize(worst);
  control_.add_up(sums);

  Metrics metrics;
  for (std::size_t buffer = 0; buffer < worst.size(); ++buffer) {
    const double count = sums[3 * buffer];
    const double squares = sums[3 * buffer + 2];
    if (count == 0) continue;
    const double scale = squares > 0 ? std::sqrt(squares / count) : 1;
    merge_metrics(metrics,
                  {{metric::max_error.name, worst[buffer] / scale},
                   {metric::rms_error.name, std::sqrt(sums[3 * buffer + 1] / count) / scale}});
  }
  return metrics;
}

std::string Scorecard::why_inconclusive(
    const std::function<std::string(std::size_t)>& describe) const {
  std::vector<double> levels;
  for (const Findings& findings : aligned_findings())
    levels.push_back(static_cast<int>(findings.sharpness));
  control_.maximize(levels);
  for (std::size_t result = 0; result < levels.size(); ++result) {
    const auto level = static_cast<Sharpness>(static_cast<int>(levels[result]));
    if (level == Sharpness::untested || level == Sharpness::sharp) continue;
    return fmt::format(
        "{} would pass for {}: the tolerance is too large beside the expected values; narrow it, "
        "or use larger data or a wider type",
        level == Sharpness::passes_zeros ? "zeros" : "values that are 10% off", describe(result));
  }
  return "";
}

std::string describe_mismatches(const device::Mismatches& found, const std::string& index,
                                bool is_poison) {
  std::string got = fmt::format("{:.9g}", found.got);
  if (is_poison) {
    got = fmt::format("poison ({})", poison_explained);
  } else if (std::isnan(found.got)) {
    got = fmt::format("NaN (from the arithmetic, or from poison: {})", poison_explained);
  } else if (found.tolerance >= 0) {
    got += fmt::format(" (tolerance {:.3g})", found.tolerance);
  }
  return fmt::format(
      "{}; the first is at index {}: expected {:.9g}, got {}{}",
      count_of(found.count, "wrong element"), index, found.expected, got,
      found.worst_error > 0 ? fmt::format("; the worst error is {:.3g}", found.worst_error) : "");
}

std::string describe_drift(const Errors& found, const ErrorLimits& limits) {
  if (std::abs(found.bias) > limits.bias) {
    return fmt::format("is off by more than rounding: as a whole it is {:.3g}% too {}",
                       100 * std::abs(found.bias), found.bias > 0 ? "large" : "small");
  }
  return fmt::format(
      "is off by more than rounding: the root mean square of its errors is {:.3g} (tolerance "
      "{:.3g}), and the worst error is {:.3g}",
      found.rms, limits.rms, found.elements.worst_error);
}

}  // namespace ranksweep
