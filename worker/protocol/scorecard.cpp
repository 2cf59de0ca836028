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

}  // namespace

double root_mean_square(std::span<const double> values) {
  double squares = 0;
  double count = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  return count > 0 ? std::sqrt(squares / count) : 0;
}

ErrorLimits default_limits(DataType type, int world_size, double scale, std::size_t count) {
  if (!is_floating(type)) return {};
  // Zeros have no scale of their own, and are most likely what is left of the seeded data.
  if (scale == 0) scale = 1;
  // Approximate instructions and long sums cost wide types more than a few roundings.
  const double least = type == DataType::fp64 ? 1e-12 : 1e-5;
  const double ranks = std::sqrt(world_size);
  const double underflow = smallest_step(type) * ranks;
  const double each = std::max(least, 2 * epsilon(type) * ranks);

  // One rounding has a root mean square of 0.21 epsilon, and a sum that rounds after each rank
  // 0.15 epsilon * sqrt(ranks). This leaves room for such a sum and a dozen other roundings.
  const double typical = std::max(2 * least, epsilon(type) * std::hypot(0.9, 0.25 * ranks));
  const double chance = 1 + 6 / std::sqrt(static_cast<double>(count));
  return {{each * scale + underflow, each}, typical * chance * scale + underflow / 2};
}

device::Mismatches compare_values(std::span<const double> expected, std::span<const double> got,
                                  Tolerance tolerance) {
  device::Mismatches found;
  {
    device::Comparer compare(&found);
    for (std::size_t i = 0; i < got.size(); ++i) {
      compare(i, expected[i], got[i],
              tolerance.absolute + tolerance.relative * std::abs(expected[i]));
    }
  }
  return found;
}

double rms_error_of(const device::Mismatches& found) {
  return std::sqrt(found.error_squares / std::max(1.0, static_cast<double>(found.compared)));
}

bool is_within(const device::Mismatches& found, const ErrorLimits& limits) {
  return found.count == 0 && rms_error_of(found) <= limits.rms;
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

device::Mismatches Scorecard::compare(std::size_t result, std::span<const double> expected,
                                      std::span<double> got, const ErrorLimits& limits,
                                      bool are_from_user) {
  const device::Mismatches found = compare_values(expected, got, limits.each);
  add(result, found);
  Sharpness& sharpness = findings_of(result).sharpness;
  if (sharpness == Sharpness::sharp || found.expected_squares == 0) return found;

  const auto passes = [&](double factor) {
    std::ranges::transform(expected, got.begin(), [=](double value) { return factor * value; });
    return is_within(compare_values(expected, got, limits.each), limits);
  };
  // A dropped rank halves a sum of two. Whoever gives a tolerance may mean to allow that much.
  sharpness = std::max(sharpness, passes(0)                       ? Sharpness::passes_zeros
                                  : !are_from_user && passes(0.5) ? Sharpness::passes_halves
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
        "{} would pass for {}: the tolerance is about as large as the expected values; narrow it, "
        "or use larger data or a wider type",
        level == Sharpness::passes_zeros ? "zeros" : "half of each value", describe(result));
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

std::string describe_drift(const device::Mismatches& found, const ErrorLimits& limits) {
  return fmt::format(
      "is off by more than rounding: the root mean square of its errors is {:.3g} (tolerance "
      "{:.3g}), and the worst error is {:.3g}",
      rms_error_of(found), limits.rms, found.worst_error);
}

}  // namespace ranksweep
