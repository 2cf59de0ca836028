#include "analysis/diagnose/test_groups.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/display.hpp"

namespace ranksweep {
namespace {

/// The runs of one test, under one set of conditions, in one direction.
struct Lane {
  const Observation* first;
  std::size_t group;
  std::map<std::int64_t, double> best_rates = {};
};

/// Lanes that can be compared.
struct LikeLanes {
  std::map<std::vector<GroupEnd>, Lane> lanes;
  /// By size, where there are several lanes.
  std::map<std::int64_t, double> levels;

  double level_at(std::int64_t size, double otherwise) const {
    return levels.contains(size) ? levels.at(size) : otherwise;
  }
};

std::size_t place_in(const std::vector<std::string>& sorted, const std::string& name) {
  return static_cast<std::size_t>(std::ranges::lower_bound(sorted, name) - sorted.begin());
}

class Surveyor {
 public:
  Surveyor(std::span<const Observation> observations, const HealthCriteria& criteria)
      : criteria_(criteria) {
    std::set<std::string> hosts;
    std::set<std::string> devices;
    for (const Observation& seen : observations) {
      for (const Endpoint& end : seen.ends) {
        hosts.insert(end.host);
        devices.insert(end.devices.begin(), end.devices.end());
      }
    }
    survey_ = {{hosts.begin(), hosts.end()}, {devices.begin(), devices.end()}};
    for (const Observation& seen : observations) add(seen);
  }

  GroupSurvey finish() && {
    for (auto& [key, like] : likes_) {
      std::map<std::int64_t, std::vector<double>> by_size;
      for (const auto& [ends, lane] : like.lanes) {
        for (const auto& [size, rate] : lane.best_rates) by_size[size].push_back(rate);
      }
      for (auto& [size, rates] : by_size) {
        if (rates.size() > 1) like.levels[size] = healthy_level(std::move(rates));
      }
      for (const auto& [ends, lane] : like.lanes) {
        compare(lane, like);
        if (lane.first->is_busbw) hold_to_floors(lane, like);
      }
    }
    for (const std::size_t index : finished_)
      survey_.groups[index].is_intermittent = survey_.groups[index].health == Health::dead;
    describe_levels();
    return std::move(survey_);
  }

 private:
  void add(const Observation& seen) {
    std::vector<GroupEnd> ends;
    for (const auto& [host, devices] : seen.ends) {
      GroupEnd& end = ends.emplace_back(GroupEnd{place_in(survey_.hosts, host)});
      for (const std::string& device : devices)
        end.devices.push_back(place_in(survey_.devices, device));
    }
    std::vector<GroupEnd> sorted = ends;
    for (GroupEnd& end : sorted) std::ranges::sort(end.devices);
    std::ranges::sort(sorted);
    const std::size_t test = tests_.try_emplace(seen.test, tests_.size()).first->second;
    const std::size_t index =
        site_places_.try_emplace({test, sorted}, survey_.groups.size()).first->second;
    if (index == survey_.groups.size())
      survey_.groups.push_back({.test = test, .ends = sorted, .shown = &seen});
    TestGroup& group = survey_.groups[index];
    if (seen.health > group.health)
      std::tie(group.health, group.shown) = std::pair(seen.health, &seen);
    if (seen.health != Health::ok) return;
    // The rows before a crash are no sign that the test can finish.
    if (!seen.is_cut) finished_.insert(index);
    if (seen.rates.empty()) return;
    auto& lanes = likes_[seen.test + '\n' + seen.conditions].lanes;
    Lane& lane =
        lanes.try_emplace(seen.is_directed ? ends : sorted, Lane{&seen, index}).first->second;
    for (const auto& [size, rate] : seen.rates)
      lane.best_rates[size] = std::max(lane.best_rates[size], rate);
  }

  /// By the mean over the sizes, as in nccl-tests' footer, in which the large ones count most.
  void compare(const Lane& lane, const LikeLanes& like) {
    std::vector<double> own;
    std::vector<double> healthy;
    for (const auto& [size, rate] : lane.best_rates) {
      if (like.level_at(size, 0) <= 0) continue;
      own.push_back(rate);
      healthy.push_back(like.levels.at(size));
    }
    TestGroup& group = survey_.groups[lane.group];
    if (own.empty() || group.health > Health::slow) return;
    const double share = mean(own) / mean(healthy);
    const bool is_slow = share < 1 - criteria_.threshold;
    group.is_slow_both_ways |=
        is_slow && group.health == Health::slow && group.shown->ends != lane.first->ends;
    if (group.floor || (group.share && *group.share <= share)) return;
    std::tie(group.share, group.rate, group.shown) = std::tuple(share, mean(own), lane.first);
    group.sizes_in_rate = own.size();
    if (is_slow) group.health = Health::slow;
  }

  /// Each floor holds at the largest size of its range, since a test rises to its bandwidth.
  void hold_to_floors(const Lane& lane, const LikeLanes& like) {
    const std::map<std::int64_t, double>& min_bandwidths = criteria_.min_bandwidths.by_size;
    std::map<std::int64_t, std::int64_t> largest;
    for (const auto& [size, rate] : lane.best_rates) {
      // A size may have been rounded down for the number of ranks.
      const auto above = min_bandwidths.upper_bound(size + size / 1000);
      if (above != min_bandwidths.begin()) largest[std::prev(above)->first] = size;
    }
    TestGroup& group = survey_.groups[lane.group];
    for (const auto& [from, size] : largest) {
      survey_.has_used_floor = true;
      const double floor = min_bandwidths.at(from);
      const double rate = lane.best_rates.at(size);
      if (const double level = like.level_at(size, rate); level < floor) {
        note_low_level(*lane.first, from, size, level);
      } else if (rate < floor && group.health == Health::ok) {
        std::tie(group.health, group.floor, group.rate, group.shown) =
            std::tuple(Health::slow, floor, rate, lane.first);
        group.sizes_in_rate = 1;
      }
    }
  }

  void note_low_level(const Observation& like, std::int64_t from, std::int64_t size, double level) {
    if (!low_levels_.emplace(like.test + like.conditions, from).second) return;
    const double floor = criteria_.min_bandwidths.by_size.at(from);
    survey_.below_floors.push_back(
        {.kind = Cause::cluster,
         .state = Health::slow,
         .message = fmt::format(
             "{} is slow everywhere: at {} it reaches {} GB/s, {:.0f}% below the floor of {:g}.",
             like.test, format_size(size), format_number(level), 100 * (1 - level / floor),
             floor)});
  }

  void describe_levels() {
    struct TestLevels {
      const Observation* example = nullptr;
      std::int64_t size = 0;
      std::vector<double> rates;
      std::size_t lanes = 0;
    };
    Groups<TestLevels> by_test;
    for (const auto& [key, like] : likes_) {
      const Lane& lane = like.lanes.begin()->second;
      const auto [size, rate] = *(like.levels.empty() ? lane.best_rates : like.levels).rbegin();
      TestLevels& own = by_test[fmt::format("{} {} {}", lane.first->test, lane.first->model, size)];
      std::tie(own.example, own.size) = std::pair(lane.first, size);
      own.rates.push_back(rate);
      own.lanes += like.levels.empty() ? 0 : like.lanes.size();
    }
    for (const auto& [key, own] : by_test) {
      const auto [least, most] = std::ranges::minmax(own.rates);
      std::string text = fmt::format(
          "{}{}: {}{} {}{}", own.example->test, own.size > 0 ? " at " + format_size(own.size) : "",
          format_number(least), most > least ? " to " + format_number(most) : "", own.example->unit,
          own.lanes == 0 ? ", with nothing like it to compare" : "");
      for (const std::string& figure : published_figures(*own.example))
        text += "\n  published: " + figure;
      survey_.levels.push_back(std::move(text));
    }
  }

  const HealthCriteria& criteria_;
  GroupSurvey survey_;
  std::map<std::string, std::size_t> tests_;
  std::map<std::pair<std::size_t, std::vector<GroupEnd>>, std::size_t> site_places_;
  std::set<std::size_t> finished_;
  Groups<LikeLanes> likes_;
  std::set<std::pair<std::string, std::int64_t>> low_levels_;
};

std::string end_text(const Endpoint& end) {
  return end.devices.size() == 1 ? end.host + " " + end.devices.front() : end.host;
}

std::string ends_text(const Observation& seen, bool names_direction) {
  const Endpoint& first = seen.ends.front();
  const char* link = names_direction ? " to " : " with ";
  if (seen.ends.size() == 2) return end_text(first) + link + end_text(seen.ends.back());
  if (seen.ends.size() == 1)
    return first.devices.size() == 2 ? first.host + " " + join(first.devices, link)
                                     : end_text(first);
  HostNameList hosts;
  std::ranges::transform(seen.ends, std::back_inserter(hosts), &Endpoint::host);
  return format_hosts(hosts);
}

}  // namespace

bool GroupEnd::has(std::size_t device) const { return std::ranges::binary_search(devices, device); }

std::string TestGroup::describe() const {
  const std::string place = fmt::format(
      "{}, {}", shown->test, ends_text(*shown, shown->is_directed && !is_slow_both_ways));
  if (health != Health::slow) return fmt::format("{}: {}", place, shown->message);
  const double level = floor ? *floor : *share > 0 ? rate / *share : 0;
  return fmt::format("{}: {} {}, {:.0f}% below the {} {}{}", place, format_number(rate),
                     shown->unit, 100 * (1 - (floor ? rate / level : *share)),
                     floor ? "floor of" : "healthy", format_number(level),
                     sizes_in_rate > 1 ? fmt::format(" (means of {} sizes)", sizes_in_rate) : "");
}

double healthy_level(std::vector<double> rates) {
  std::ranges::sort(rates, std::greater<>());
  // A few lucky runs are no mode.
  const double top = rates[rates.size() < 4 ? 0 : std::max<std::size_t>(1, rates.size() / 20)];
  std::erase_if(rates, [&](double rate) { return rate < 0.9 * top; });
  return std::min(top, median(std::move(rates)));
}

GroupSurvey survey_groups(std::span<const Observation> observations,
                          const HealthCriteria& criteria) {
  return Surveyor(observations, criteria).finish();
}

}  // namespace ranksweep
