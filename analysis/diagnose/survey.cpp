#include "analysis/diagnose/survey.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include <fmt/format.h>

#include "analysis/diagnose/levels.hpp"
#include "analysis/groups.hpp"
#include "analysis/text.hpp"

namespace ranksweep {
namespace {

/// The bands of sizes end at these. The largest size of a test is also a band of its own.
constexpr std::array<std::int64_t, 3> band_limits{1 << 20, 32 << 20, 1 << 30};
constexpr std::size_t largest_size_band = band_limits.size() + 1;

std::size_t size_band(std::int64_t size) {
  return std::size_t(std::ranges::upper_bound(band_limits, size) - band_limits.begin());
}

/// The logarithms of a run's rates, by rising size.
using LogCurve = std::vector<std::pair<std::int64_t, double>>;

/// `fills_gaps` adds the powers of two between sizes up to a factor of 4 apart, so that runs with
/// different sizes can be compared.
LogCurve log_curve(const Observation& seen, bool fills_gaps) {
  LogCurve curve;
  for (const auto& [printed, rate] : seen.rates) {
    std::int64_t size = printed;
    if (fills_gaps && size > 0 && size < INT64_MAX / 4) {
      // A size may have been rounded down for the number of ranks.
      const auto power = std::int64_t(std::bit_ceil(std::uint64_t(size)));
      if (power - size < size / 100) size = power;
    }
    const double value = std::log(std::max(rate, 1e-9));
    if (fills_gaps && !curve.empty() && curve.back().first > 0 && size / 4 <= curve.back().first) {
      const auto [from, start] = curve.back();
      const double slope = (value - start) / std::log(double(size) / double(from));
      for (auto at = std::bit_floor(std::uint64_t(from)) * 2; at < std::uint64_t(size); at *= 2)
        curve.emplace_back(at, start + slope * std::log(double(at) / double(from)));
    }
    if (curve.empty() || curve.back().first < size) curve.emplace_back(size, value);
  }
  return curve;
}

/// Its hosts and GPUs, in an order that only a direction changes.
std::vector<Endpoint> lane_of(const Observation& seen) {
  std::vector<Endpoint> ends = seen.ends;
  if (seen.is_directed) return ends;
  for (Endpoint& end : ends) std::ranges::sort(end.devices);
  std::ranges::sort(ends);
  return ends;
}

Indices hosts_in_every_run(const Survey& survey, const RunClass& like) {
  Indices shared = survey.runs[like.runs.front()].hosts;
  const auto keep_those_in = [&](const GradedRun& run) {
    std::erase_if(shared, [&](std::size_t host) { return !run.has_host(host); });
  };
  for (const std::size_t index : like.runs) keep_those_in(survey.runs[index]);
  if (!like.compared_size) return shared;
  // A run with wrong results can still show that the test is no faster without them.
  for (const GradedRun& run : survey.runs) {
    if (shared.empty()) break;
    if (run.health != Health::wrong || run.seen->test != like.example->test) continue;
    const auto rate = run.seen->rates.find(*like.compared_size);
    if (rate != run.seen->rates.end() &&
        std::abs(std::log(rate->second / like.levels.at(rate->first))) < -survey.slow_limit)
      keep_those_in(run);
  }
  // A live diagnosis compares the GPUs and directions of the few hosts that it has left.
  const std::size_t all =
      like.example->is_live ? survey.hosts_of(like.runs).size() : survey.hosts.size();
  return shared.size() < all ? shared : Indices{};
}

using NoiseByBand = std::array<double, largest_size_band + 1>;

/// Finds the healthy levels of one class, and grades its runs against them.
class ClassGrader {
 public:
  ClassGrader(Survey& survey, RunClass& like, const NoiseByBand& usual_noise)
      : survey_(survey), like_(like), noise_(usual_noise) {}

  /// Returns the noise.
  NoiseByBand grade() {
    find_levels();
    like_.shared_hosts = hosts_in_every_run(survey_, like_);
    std::array<std::vector<LogRate>, largest_size_band + 1> ratios;
    for (Member& member : members_) {
      sum_bands(member);
      for (std::size_t band = 0; band < ratios.size(); ++band) {
        if (member.bands[band].count > 0)
          ratios[band].push_back({member.bands[band].log_ratio(), member.lane, member.run->place,
                                  member.run->is_spoiled});
      }
    }
    for (std::size_t band = 0; band < ratios.size(); ++band) {
      if (ratios[band].empty()) continue;
      noise_[band] = upper_mode(std::move(ratios[band]), -survey_.slow_limit, noise_[band]).noise;
    }
    for (const Member& member : members_) grade(member);
    dismiss_disturbed_runs();
    return noise_;
  }

 private:
  struct Band {
    std::size_t count = 0;
    double log_rates = 0;
    double log_levels = 0;
    std::int64_t first_size = 0;
    std::int64_t last_size = 0;

    double log_ratio() const { return (log_rates - log_levels) / double(count); }
  };

  struct Member {
    GradedRun* run;
    std::size_t lane;
    LogCurve curve;
    std::array<Band, largest_size_band + 1> bands = {};
  };

  void find_levels() {
    const bool do_sizes_differ = std::ranges::any_of(like_.runs, [&](std::size_t run) {
      return !std::ranges::equal(survey_.runs[run].seen->rates, like_.example->rates,
                                 [](const auto& a, const auto& b) { return a.first == b.first; });
    });
    std::map<std::vector<Endpoint>, std::size_t> lanes;
    std::map<std::int64_t, std::vector<LogRate>> by_size;
    for (const std::size_t index : like_.runs) {
      GradedRun& run = survey_.runs[index];
      const std::size_t lane = lanes.try_emplace(lane_of(*run.seen), lanes.size()).first->second;
      members_.push_back({&run, lane, log_curve(*run.seen, do_sizes_differ)});
      for (const auto& [size, value] : members_.back().curve)
        by_size[size].push_back({value, lane, run.place, run.is_spoiled});
    }
    for (auto& [size, rates] : by_size) {
      const std::size_t lane = rates.front().lane;
      if (std::ranges::any_of(rates, [&](const LogRate& rate) { return rate.lane != lane; }))
        like_.compared_size = size;
      const bool has_repeats = rates.size() > 1;
      const double level =
          upper_mode(std::move(rates), -survey_.slow_limit, noise_[size_band(size)]).level;
      like_.levels[size] = std::exp(level);
      if (has_repeats) log_levels_[size] = level;
    }
  }

  void sum_bands(Member& member) const {
    for (const auto& [size, value] : member.curve) {
      const auto level = log_levels_.find(size);
      if (level == log_levels_.end()) continue;
      for (const std::size_t index : {size_band(size), largest_size_band}) {
        if (index == largest_size_band && size != log_levels_.rbegin()->first) continue;
        Band& band = member.bands[index];
        if (band.count++ == 0) band.first_size = size;
        band.last_size = size;
        band.log_rates += value;
        band.log_levels += level->second;
      }
    }
  }

  void grade(const Member& member) const {
    Indices measured;
    for (std::size_t band = 0; band < largest_size_band; ++band) {
      if (member.bands[band].count > 0) measured.push_back(band);
    }
    if (measured.empty()) return;
    const std::size_t top = measured.back();
    const auto ratio_of = [&](std::size_t band) { return member.bands[band].log_ratio(); };
    const auto is_slow = [&](std::size_t band) {
      // Small sizes measure latency, which differs between healthy paths by design.
      const double limit = std::min(survey_.slow_limit, band == 0 && top > 0 ? std::log(0.5) : 0);
      return member.bands[band].count > 0 &&
             ratio_of(band) < std::min(limit, -survey_.deviations * noise_[band]);
    };
    std::size_t shown = top;
    for (std::size_t band = 0; band <= largest_size_band; ++band) {
      if (is_slow(band) && (!is_slow(shown) || ratio_of(band) < ratio_of(shown) - 0.1))
        shown = band;
    }
    GradedRun& run = *member.run;
    const Band& band = member.bands[shown];
    run.log_ratio = band.log_ratio();
    run.noise = noise_[shown];
    std::tie(run.first_size, run.last_size) = std::tie(band.first_size, band.last_size);
    run.size_count = band.count;
    run.rate = std::exp(band.log_rates / double(band.count));
    // Those who ran only small sizes have not shown their bandwidth.
    run.is_compared = !run.seen->is_cut && like_.compared_size && like_.shared_hosts.empty() &&
                      top >= std::min<std::size_t>(size_band(*like_.compared_size), 2) &&
                      member.curve.front().first <= *like_.compared_size;
    if (!is_slow(shown)) return;
    run.health = Health::slow;
    std::size_t sizes = 0;
    std::size_t low_sizes = 0;
    for (const auto& [size, value] : member.curve) {
      if (size < std::min(band.first_size, band_limits[0]) || !log_levels_.contains(size)) continue;
      ++sizes;
      low_sizes += value - log_levels_.at(size) < survey_.slow_limit / 2 ? 1 : 0;
    }
    run.is_dip = low_sizes == 1 && sizes > 2;
    const auto is_fine = [&](std::size_t other) {
      return member.bands[other].count > 0 && ratio_of(other) > survey_.slow_limit;
    };
    if (shown < top && is_fine(top)) run.slow_sizes = shown < 2 ? "small" : "medium";
    if (shown >= top && top > 0 && is_fine(top - 1)) run.slow_sizes = "large";
  }

  /// A live diagnosis runs tests side by side, which may slow each other, and then repeats the slow
  /// ones in turn. One slow try among good ones is therefore its own doing.
  void dismiss_disturbed_runs() const {
    std::map<std::size_t, std::vector<GradedRun*>> by_lane;
    for (const Member& member : members_) {
      if (member.run->seen->is_live && member.run->log_ratio)
        by_lane[member.lane].push_back(member.run);
    }
    const auto is_low = [&](const GradedRun* run) { return *run->log_ratio < survey_.slow_limit; };
    for (const auto& [lane, tries] : by_lane) {
      if (tries.size() < 2 || std::ranges::count_if(tries, is_low) != 1) continue;
      GradedRun& run = **std::ranges::find_if(tries, is_low);
      run.health = Health::ok;
      run.log_ratio.reset();
      run.is_compared = false;
    }
  }

  Survey& survey_;
  RunClass& like_;
  std::vector<Member> members_;
  /// At the sizes that more than one run has.
  std::map<std::int64_t, double> log_levels_;
  NoiseByBand noise_;
};

}  // namespace

std::size_t Survey::host_index(const std::string& name) const {
  return std::size_t(std::ranges::lower_bound(hosts, name) - hosts.begin());
}

HostNameList Survey::names_of(const Indices& indices) const {
  HostNameList names;
  for (const std::size_t host : std::set(indices.begin(), indices.end()))
    names.push_back(hosts[host]);
  return names;
}

Indices Survey::hosts_of(const Indices& of_runs) const {
  std::set<std::size_t> all;
  for (const std::size_t run : of_runs) all.insert(runs[run].hosts.begin(), runs[run].hosts.end());
  return {all.begin(), all.end()};
}

bool GradedRun::has_host(std::size_t host) const { return std::ranges::binary_search(hosts, host); }

Survey survey_runs(std::span<const Observation> observations, const HealthCriteria& criteria,
                   const std::vector<bool>& is_spoiled) {
  std::set<std::string> hosts(criteria.expected_hosts.begin(), criteria.expected_hosts.end());
  for (const Observation& seen : observations) {
    for (const Endpoint& end : seen.ends) hosts.insert(end.host);
  }
  Survey survey{.hosts = {hosts.begin(), hosts.end()},
                .slow_limit = std::log(std::max(1 - criteria.threshold, 1e-9)),
                // Normal noise passes this in under 1 of 100 such surveys.
                .deviations = std::sqrt(2 * std::log(20.0 * double(observations.size() + 10)))};
  for (const Observation& seen : observations) {
    GradedRun& run = survey.runs.emplace_back(GradedRun{.seen = &seen, .health = seen.health});
    for (const Endpoint& end : seen.ends) run.hosts.push_back(survey.host_index(end.host));
    std::ranges::sort(run.hosts);
  }
  std::ranges::sort(survey.runs, {}, [](const GradedRun& run) {
    const Observation& seen = *run.seen;
    return std::tie(run.hosts, seen.test, seen.conditions, seen.ends, seen.health, seen.rates,
                    seen.message, seen.variables, seen.reported, seen.file);
  });

  std::map<std::string_view, std::size_t> tests;
  std::map<std::pair<Indices, std::set<std::string>>, std::size_t> places;
  std::map<std::pair<std::string_view, std::string_view>, RunClass> classes;
  for (std::size_t index = 0; index < survey.runs.size(); ++index) {
    GradedRun& run = survey.runs[index];
    const Observation& seen = *run.seen;
    run.is_spoiled = index < is_spoiled.size() && is_spoiled[index];
    run.test = tests.try_emplace(seen.test, tests.size()).first->second;
    std::set<std::string> gpus;
    if (seen.is_directed && seen.ends.size() == 1)
      gpus.insert(seen.ends[0].devices.begin(), seen.ends[0].devices.end());
    run.place = places.try_emplace({run.hosts, gpus}, places.size()).first->second;
    if (seen.health != Health::ok || seen.rates.empty()) continue;
    classes.try_emplace({seen.test, seen.conditions}, RunClass{&seen})
        .first->second.runs.push_back(index);
  }
  for (auto& [key, like] : classes) survey.classes.push_back(std::move(like));
  // The class with the most runs tells the noise of the smaller ones of its benchmark.
  std::multimap<std::size_t, RunClass*, std::greater<>> largest_first;
  for (RunClass& like : survey.classes) largest_first.emplace(like.runs.size(), &like);
  std::map<std::string_view, NoiseByBand> usual_noise;
  for (const auto& [count, like] : largest_first) {
    const auto [usual, is_first] = usual_noise.try_emplace(benchmark_in(*like->example));
    const NoiseByBand noise = ClassGrader(survey, *like, usual->second).grade();
    if (is_first && like->compared_size) usual->second = noise;
  }
  return survey;
}

std::vector<std::string> describe_levels(const Survey& survey) {
  struct TestLevels {
    const Observation* example = nullptr;
    std::int64_t size = 0;
    std::vector<double> rates;
    bool is_compared = false;
  };
  Groups<TestLevels> by_test;
  for (const RunClass& like : survey.classes) {
    const std::int64_t size = like.compared_size.value_or(like.levels.rbegin()->first);
    TestLevels& test =
        by_test[fmt::format("{} {} {}", like.example->test, like.example->model, size)];
    std::tie(test.example, test.size) = std::pair(like.example, size);
    test.rates.push_back(like.levels.at(size));
    test.is_compared |= like.compared_size && like.shared_hosts.empty();
  }
  std::vector<std::string> lines;
  for (const auto& [key, test] : by_test) {
    const auto [least, most] = std::ranges::minmax(test.rates);
    std::string& line = lines.emplace_back(fmt::format(
        "{}{}: {}{} {}{}", test.example->test, test.size > 0 ? " at " + format_size(test.size) : "",
        format_number(least), most > least ? " to " + format_number(most) : "", test.example->unit,
        test.is_compared ? "" : not_compared));
    for (const std::string& rate : published_rates(*test.example)) line += "\n  published: " + rate;
  }
  return lines;
}

}  // namespace ranksweep
