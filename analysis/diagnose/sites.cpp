#include "analysis/diagnose/sites.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"

namespace ranksweep {
namespace {

/// The runs of one test, under one set of conditions, in one direction.
struct Lane {
  const Observation* first;
  std::size_t site;
  std::map<std::int64_t, double> best_rates = {};
};

/// Lanes that can be compared.
struct LikeLanes {
  std::map<std::vector<SiteEnd>, Lane> lanes;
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

  SiteSurvey finish() && {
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
      survey_.sites[index].is_intermittent = survey_.sites[index].health == Health::dead;
    describe_levels();
    return std::move(survey_);
  }

 private:
  void add(const Observation& seen) {
    std::vector<SiteEnd> ends;
    for (const auto& [host, devices] : seen.ends) {
      SiteEnd& end = ends.emplace_back(SiteEnd{place_in(survey_.hosts, host)});
      for (const std::string& device : devices)
        end.devices.push_back(place_in(survey_.devices, device));
    }
    std::vector<SiteEnd> sorted = ends;
    for (SiteEnd& end : sorted) std::ranges::sort(end.devices);
    std::ranges::sort(sorted);
    const std::size_t test = tests_.try_emplace(seen.test, tests_.size()).first->second;
    const std::size_t index =
        site_places_.try_emplace({test, sorted}, survey_.sites.size()).first->second;
    if (index == survey_.sites.size())
      survey_.sites.push_back({.test = test, .ends = sorted, .shown = &seen});
    Site& site = survey_.sites[index];
    if (seen.health > site.health)
      std::tie(site.health, site.shown) = std::pair(seen.health, &seen);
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
    Site& site = survey_.sites[lane.site];
    if (own.empty() || site.health > Health::slow) return;
    const double share = mean(own) / mean(healthy);
    const bool is_slow = share < 1 - criteria_.threshold;
    site.is_slow_both_ways |=
        is_slow && site.health == Health::slow && site.shown->ends != lane.first->ends;
    if (site.floor || (site.share && *site.share <= share)) return;
    std::tie(site.share, site.rate, site.shown) = std::tuple(share, mean(own), lane.first);
    site.sizes_in_rate = own.size();
    if (is_slow) site.health = Health::slow;
  }

  /// Each floor holds at the largest size of its range, since a test rises to its bandwidth.
  void hold_to_floors(const Lane& lane, const LikeLanes& like) {
    const std::map<std::int64_t, double>& floors = criteria_.floors.by_size;
    std::map<std::int64_t, std::int64_t> largest;
    for (const auto& [size, rate] : lane.best_rates) {
      // A size may have been rounded down for the number of ranks.
      const auto above = floors.upper_bound(size + size / 1000);
      if (above != floors.begin()) largest[std::prev(above)->first] = size;
    }
    Site& site = survey_.sites[lane.site];
    for (const auto& [from, size] : largest) {
      survey_.has_used_floor = true;
      const double floor = floors.at(from);
      const double rate = lane.best_rates.at(size);
      if (const double level = like.level_at(size, rate); level < floor) {
        note_low_level(*lane.first, from, size, level);
      } else if (rate < floor && site.health == Health::ok) {
        std::tie(site.health, site.floor, site.rate, site.shown) =
            std::tuple(Health::slow, floor, rate, lane.first);
        site.sizes_in_rate = 1;
      }
    }
  }

  void note_low_level(const Observation& like, std::int64_t from, std::int64_t size, double level) {
    if (!low_levels_.emplace(like.test + like.conditions, from).second) return;
    const double floor = criteria_.floors.by_size.at(from);
    survey_.below_floors.push_back(
        {.kind = Cause::cluster,
         .state = Health::slow,
         .message = fmt::format(
             "{} is slow everywhere: at {} it reaches {} GB/s, {:.0f}% below the floor of {:g}.",
             like.test, format_size(size), format_figure(level), 100 * (1 - level / floor),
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
          format_figure(least), most > least ? " to " + format_figure(most) : "", own.example->unit,
          own.lanes == 0 ? ", with nothing like it to compare" : "");
      for (const std::string& figure : published_figures(*own.example))
        text += "\n  published: " + figure;
      survey_.levels.push_back(std::move(text));
    }
  }

  const HealthCriteria& criteria_;
  SiteSurvey survey_;
  std::map<std::string, std::size_t> tests_;
  std::map<std::pair<std::size_t, std::vector<SiteEnd>>, std::size_t> site_places_;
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

bool SiteEnd::has(std::size_t device) const { return std::ranges::binary_search(devices, device); }

std::string Site::describe() const {
  const std::string place = fmt::format(
      "{}, {}", shown->test, ends_text(*shown, shown->is_directed && !is_slow_both_ways));
  if (health != Health::slow) return fmt::format("{}: {}", place, shown->message);
  const double level = floor ? *floor : *share > 0 ? rate / *share : 0;
  return fmt::format("{}: {} {}, {:.0f}% below the {} {}{}", place, format_figure(rate),
                     shown->unit, 100 * (1 - (floor ? rate / level : *share)),
                     floor ? "floor of" : "healthy", format_figure(level),
                     sizes_in_rate > 1 ? fmt::format(" (means of {} sizes)", sizes_in_rate) : "");
}

double healthy_level(std::vector<double> rates) {
  std::ranges::sort(rates, std::greater<>());
  // A few lucky runs are no mode.
  const double top = rates[rates.size() < 4 ? 0 : std::max<std::size_t>(1, rates.size() / 20)];
  std::erase_if(rates, [&](double rate) { return rate < 0.9 * top; });
  return std::min(top, median(std::move(rates)));
}

SiteSurvey survey_sites(std::span<const Observation> observations, const HealthCriteria& criteria) {
  return Surveyor(observations, criteria).finish();
}

}  // namespace ranksweep
