#include "analysis/diagnose/levels.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "core/statistics.hpp"

namespace ranksweep {
namespace {

/// Healthy runs may lie 20% to either side of their level. A wider group holds a fault.
const double widest_mode = std::log(1.25 / 0.8);

/// Whether evenly spread values would hardly leave so wide a gap as the one after the first
/// `count`.
bool is_clear_gap(std::span<const double> falling, std::size_t count) {
  const auto end = std::ranges::upper_bound(falling, falling[0] - widest_mode, std::greater<>());
  const auto near = double(end - falling.begin());
  // Fewer values cannot show a spread, so the threshold alone decides.
  if (near < 6 || double(count) >= near) return true;
  const double share = (falling[count - 1] - falling[count]) / (falling[0] - *(end - 1));
  return near * std::pow(1 - share, near - 2) < 0.01;
}

/// How many of the falling values belong with the first.
std::size_t mode_size(std::span<const double> falling, double gap) {
  double sum = 0;
  double squares = 0;
  for (std::size_t count = 1; count < falling.size(); ++count) {
    const double drop = falling[0] - falling[count - 1];
    sum += drop;
    squares += drop * drop;
    const double middle = sum / double(count);
    const double spread = std::sqrt(std::max(0.0, squares / double(count) - middle * middle));
    const double next = falling[0] - falling[count];
    if ((next - middle > std::max(gap, 3 * spread) && is_clear_gap(falling, count)) ||
        next > std::max(gap, widest_mode))
      return count;
  }
  return falling.size();
}

double spread_of(std::span<const double> falling) {
  const double deviation = std::sqrt(variance(falling));
  if (falling.size() < 30) return deviation;
  // The upper half is the one that mild faults do not reach.
  const double upper = quantile_of_sorted(falling, 0.1) - quantile_of_sorted(falling, 0.5);
  return std::min(deviation, upper / 1.28);
}

/// The median distance of a run from its nearest repeat, among those above `lowest`.
double noise_of_repeats(const std::vector<LogRate>& falling, double lowest) {
  std::map<std::size_t, std::vector<double>> by_lane;
  for (const LogRate& rate : falling) {
    if (rate.value > lowest) by_lane[rate.lane].push_back(rate.value);
  }
  std::erase_if(by_lane, [](const auto& entry) { return entry.second.size() < 2; });
  if (by_lane.size() < 3) return 0;
  std::vector<double> distances;
  for (const auto& [lane, values] : by_lane) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      distances.push_back(std::min(i > 0 ? values[i - 1] - values[i] : HUGE_VAL,
                                   i + 1 < values.size() ? values[i] - values[i + 1] : HUGE_VAL));
    }
  }
  return median(std::move(distances));
}

}  // namespace

UpperMode upper_mode(std::vector<LogRate> rates, double gap, double usual_noise) {
  std::ranges::sort(rates, std::greater<>(), &LogRate::value);
  const double repeats = noise_of_repeats(rates, rates[0].value - std::log(20));
  const bool is_wild = repeats >= widest_mode / 2;
  // Fewer than this would say less of the noise than all values together.
  constexpr int fewest_sound = 6;
  if (!is_wild && std::ranges::count(rates, false, &LogRate::is_spoiled) >= fewest_sound)
    std::erase_if(rates, [](const LogRate& rate) { return rate.is_spoiled; });

  std::vector<double> values;
  values.reserve(rates.size());
  for (const LogRate& rate : rates) values.push_back(rate.value);

  std::span<const double> rest = values;
  std::size_t count = mode_size(rest, gap);
  // A few lucky runs are no mode, unless they are faster than luck can make them.
  while (20 * (values.size() - rest.size() + count) < values.size() &&
         rest[0] - rest[count] < widest_mode) {
    rest = rest.subspan(count);
    count = mode_size(rest, gap);
  }
  UpperMode mode{quantile_of_sorted(rest.first(count), 0.5), spread_of(rest.first(count))};
  auto degrees = double(count - 1);
  // A few noisy values often lie close together by chance, and then seem a mode of their own.
  // The bound is Chernoff's for the chi-squared distribution.
  const double ratio = usual_noise > 0 ? mode.noise / usual_noise : 1;
  if (ratio < 1 && std::pow(ratio * std::exp((1 - ratio * ratio) / 2), degrees) > 1e-6) {
    count = mode_size(rest, std::max(gap, 3 * usual_noise));
    return {quantile_of_sorted(rest.first(count), 0.5), usual_noise};
  }
  if (count < 6 && count < rest.size()) {
    // So few say little of the noise, and the next group has the same.
    const auto next = rest.subspan(count, mode_size(rest.subspan(count), gap));
    const double more = std::min(double(next.size() - 1), 5 - degrees);
    mode.noise =
        std::sqrt((degrees * std::pow(mode.noise, 2) + more * std::pow(spread_of(next), 2)) /
                  std::max(1.0, degrees + more));
    degrees += more;
  }
  // A spread from few values may be too small by chance.
  mode.noise *= 1 + 1 / (degrees + 1);
  // Where few runs are in the mode, most are slow or all are noisy, and only repeats tell which.
  if (2 * count > values.size() || !is_wild) return mode;
  std::erase_if(values, [&, top = values[0]](double value) { return value < top - 3 * repeats; });
  return {quantile_of_sorted(values, 0.5), repeats};
}

}  // namespace ranksweep
