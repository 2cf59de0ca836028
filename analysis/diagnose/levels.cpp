#include "analysis/diagnose/levels.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "core/statistics.hpp"

namespace ranksweep {
namespace {

/// Healthy runs may lie 20% to either side of their level. A wider group holds a fault.
const double widest_mode = std::log(1.25 / 0.8);
/// Fewer values say little of their spread.
constexpr int fewest_for_spread = 6;

/// A spread from few values may be too small by chance, and is multiplied by this.
double allowance_for(double degrees) { return 1 + 1 / (degrees + 1); }

/// Whether evenly spread values would hardly leave so wide a gap as the one after the first
/// `count`.
bool is_clear_gap(std::span<const double> falling, std::size_t count) {
  const auto end = std::ranges::upper_bound(falling, falling[0] - widest_mode, std::greater<>());
  const auto near = double(end - falling.begin());
  // Without a spread, the threshold alone decides.
  if (near < fewest_for_spread || double(count) >= near) return true;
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

/// The runs on the same hosts, which a known fault slows either all or not at all.
struct Repeats {
  std::vector<double> values;
  bool is_spoiled = false;
  double mean = 0;
};

/// The fastest first. A run far below its repeats is no noise, and is left out.
std::vector<Repeats> repeats_by_place(const std::vector<LogRate>& falling) {
  std::map<std::pair<std::size_t, bool>, std::vector<double>> by_place;
  for (const LogRate& rate : falling) {
    std::vector<double>& values = by_place[{rate.place, rate.is_spoiled}];
    if (values.empty() || values[0] - rate.value < widest_mode) values.push_back(rate.value);
  }
  std::vector<Repeats> places;
  places.reserve(by_place.size());
  for (const auto& [key, values] : by_place) places.push_back({values, key.second, mean(values)});
  std::ranges::stable_sort(places, std::greater<>(), &Repeats::mean);
  return places;
}

/// Sums up the means of some places.
struct PlaceGroup {
  double count = 0;
  double sum = 0;
  double squares = 0;
  double inverse_repeats = 0;

  /// A weight of -1 takes the place out again.
  void add(const Repeats& place, double weight = 1) {
    count += weight;
    sum += weight * place.mean;
    squares += weight * place.mean * place.mean;
    inverse_repeats += weight / double(place.values.size());
  }
  double mean() const { return sum / count; }
  double spread() const { return std::sqrt(std::max(0.0, squares / count - mean() * mean())); }
  /// The spread that noise alone would give them.
  double error(double noise) const { return noise * std::sqrt(inverse_repeats / count); }
};

/// How many of the places belong with the first.
std::size_t group_size(std::span<const Repeats> places, double gap, double noise) {
  std::vector<double> means;
  PlaceGroup all;
  for (const Repeats& place : places) {
    means.push_back(place.mean);
    all.add(place);
  }
  // So little noise cannot hide a gap.
  if (4 * all.error(noise) < gap) return mode_size(means, gap);

  PlaceGroup group;
  group.add(places[0]);
  for (const Repeats& next : places.subspan(1)) {
    PlaceGroup grown = group;
    grown.add(next);
    const double error = std::hypot(group.error(noise) / std::sqrt(group.count),
                                    noise / std::sqrt(double(next.values.size())));
    if (group.mean() - next.mean > std::max({gap, 3 * error, 3 * group.spread()})) break;
    // Two groups that noise joins spread further than noise and the paths of healthy places do.
    if (grown.spread() > std::hypot(grown.error(noise), 0.4 * gap)) break;
    group = grown;
  }
  // The first few may stand out from the mean of the others, although not from the next one.
  const auto count = std::size_t(group.count);
  PlaceGroup top;
  for (const Repeats& place : places.first(count - 1)) {
    top.add(place);
    group.add(place, -1);
    if (top.mean() - group.mean() > std::max({gap, 3.5 * top.error(noise), 3 * group.spread()}))
      return std::size_t(top.count);
  }
  return count;
}

/// Repeats fill the gaps between groups of values, so that mild faults would pass for noise. But
/// they also show the noise itself, and the groups then show in their means. Absent if there are
/// too few repeats, or only one group.
std::optional<UpperMode> mode_of_repeats(std::vector<Repeats> places, double gap,
                                         bool drops_spoiled) {
  double squares = 0;
  double degrees = 0;
  for (const Repeats& place : places) {
    for (const double value : place.values) squares += std::pow(value - place.mean, 2);
    degrees += double(place.values.size() - 1);
  }
  if (degrees < fewest_for_spread - 1) return std::nullopt;
  const double noise = std::sqrt(squares / degrees) * allowance_for(degrees);
  if (drops_spoiled) std::erase_if(places, [](const Repeats& place) { return place.is_spoiled; });

  std::span<const Repeats> rest = places;
  std::size_t count = group_size(rest, gap, noise);
  // A few places may have a shorter path. Two good hosts of eight are 1 of 28 pairs, and count.
  while (30 * (places.size() - rest.size() + count) < places.size()) {
    const std::size_t next = group_size(rest.subspan(count), gap, noise);
    if (rest[0].mean - rest[count + next / 2].mean >= widest_mode) break;
    rest = rest.subspan(std::exchange(count, next));
  }
  if (count == rest.size()) return std::nullopt;
  std::vector<double> values;
  for (const Repeats& place : rest.first(count))
    values.insert(values.end(), place.values.begin(), place.values.end());
  std::ranges::sort(values, std::greater<>());
  return UpperMode{quantile_of_sorted(values, 0.5),
                   std::max(noise, values.size() < fewest_for_spread ? 0 : spread_of(values))};
}

}  // namespace

UpperMode upper_mode(std::vector<LogRate> rates, double gap, double usual_noise) {
  std::ranges::sort(rates, std::greater<>(), &LogRate::value);
  const double repeats = noise_of_repeats(rates, rates[0].value - std::log(20));
  const bool is_wild = repeats >= widest_mode / 2;
  const bool drops_spoiled =
      !is_wild && std::ranges::count(rates, false, &LogRate::is_spoiled) >= fewest_for_spread;
  if (!is_wild) {
    if (const auto mode = mode_of_repeats(repeats_by_place(rates), gap, drops_spoiled))
      return *mode;
  }
  if (drops_spoiled) std::erase_if(rates, [](const LogRate& rate) { return rate.is_spoiled; });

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
  if (count < fewest_for_spread && count < rest.size()) {
    // So few say little of the noise, and the next group has the same.
    const auto next = rest.subspan(count, mode_size(rest.subspan(count), gap));
    const double more = std::min(double(next.size() - 1), 5 - degrees);
    mode.noise =
        std::sqrt((degrees * std::pow(mode.noise, 2) + more * std::pow(spread_of(next), 2)) /
                  std::max(1.0, degrees + more));
    degrees += more;
  }
  mode.noise *= allowance_for(degrees);
  // Where few runs are in the mode, most are slow or all are noisy, and only repeats tell which.
  if (2 * count > values.size() || !is_wild) return mode;
  std::erase_if(values, [&, top = values[0]](double value) { return value < top - 3 * repeats; });
  return {quantile_of_sorted(values, 0.5), repeats};
}

}  // namespace ranksweep
