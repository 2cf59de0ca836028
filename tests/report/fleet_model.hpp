#pragma once

#include <random>
#include <set>

#include <fmt/format.h>

#include "analysis/diagnose/diagnosis.hpp"

namespace ranksweep {

inline std::string summary_of(const Finding& finding) {
  std::set<std::string> groups;
  for (const HostNameList& group : finding.groups) groups.insert(join(group, ","));
  return fmt::format("{} {} {}{}{}{}", name_of(finding.state), name_of(finding.kind),
                     join(finding.hosts, ","), finding.device.empty() ? "" : " " + finding.device,
                     fmt::join(groups, "|"), join(finding.settings));
}

inline std::set<std::string> summaries_of(const std::vector<Finding>& findings) {
  std::set<std::string> all;
  for (const Finding& finding : findings) all.insert(summary_of(finding));
  return all;
}

/// A cluster of 6 to 32 hosts with 4 GPUs each, whose runs are as untidy as real ones. Each host
/// runs alone and with each other host, one to three times; in some clusters also on one GPU.
class FleetModel {
 public:
  /// Every fourth seed has no fault. The others have one or two, on hosts of their own.
  explicit FleetModel(unsigned seed) : random_(seed) {
    const auto size = std::size_t(6 * std::pow(33.0 / 6, draw(0, 1)));
    for (std::size_t host = 0; host < size; ++host) hosts.push_back(fmt::format("n{:02}", host));
    noise = draw(0, 0.2);
    repeats = 1 + random_() % 3;
    crash_rate = random_() % 2 == 0 ? 0 : draw(0, 0.03);
    has_one_gpu_runs_ = random_() % 2 == 0;
    other_sizes_rate_ = random_() % 3 == 0 ? 0.25 : 0;
    free_ = hosts;
    std::ranges::shuffle(free_, random_);
    if (seed % 4 == 0) return;
    if (seed % 4 == 3) plant_local_fault();
    random_() % 3 == 0 ? plant_wide_fault() : plant_local_fault();
  }

  /// Another call gives further runs of the same cluster.
  std::vector<Observation> run_all(std::size_t times) {
    std::vector<Observation> seen;
    for (std::size_t time = 0; time < times; ++time) {
      for (std::size_t a = 0; a < hosts.size(); ++a) {
        seen.push_back(run({{hosts[a], gpus}}));
        for (std::size_t b = a + 1; b < hosts.size(); ++b) {
          seen.push_back(run({{hosts[a], gpus}, {hosts[b], gpus}}));
          if (has_one_gpu_runs_)
            seen.push_back(
                run({{hosts[a], {gpus[random_() % 2]}}, {hosts[b], {gpus[random_() % 2]}}}));
        }
      }
    }
    return seen;
  }

  bool is_at_fault(const std::string& host) const {
    return std::ranges::any_of(faults, [&](const Finding& fault) {
      return std::ranges::binary_search(fault.hosts, host);
    });
  }

  inline static const std::vector<std::string> gpus{"1a", "2a", "3a", "4a"};
  HostNameList hosts;
  std::vector<Finding> faults;
  /// Each run is faster or slower by up to this much, evenly spread.
  double noise;
  std::size_t repeats;
  double crash_rate;
  std::size_t random_crashes = 0;

 private:
  struct Effect {
    /// The part of the rate that a slow run keeps.
    double share;
    bool is_at_largest_size = false;
    bool is_at_start = false;
    bool spares_host_alone = false;
  };

  double draw(double least, double most) {
    return std::uniform_real_distribution(least, most)(random_);
  }

  Health any_state() {
    return random_() % 2 == 0 ? Health::slow : random_() % 4 == 0 ? Health::wrong : Health::dead;
  }

  Effect& plant(Finding fault, std::size_t host_count) {
    fault.hosts.assign(free_.end() - std::ptrdiff_t(host_count), free_.end());
    free_.resize(free_.size() - host_count);
    std::ranges::sort(fault.hosts);
    faults.push_back(std::move(fault));
    return effects_.emplace_back(Effect{draw(0.3, 0.75)});
  }

  void plant_local_fault() {
    const auto kind = random_() % 7;
    const bool is_first = faults.empty();
    if (kind == 0 && is_first) {
      plant({Cause::missing_gpu, Health::dead, {}, gpus.back()}, 1);
    } else if (kind == 1 && is_first) {
      has_one_gpu_runs_ = true;
      plant({Cause::device, any_state(), {}, gpus[0]}, 1);
    } else if (kind == 2) {
      plant({Cause::host, Health::dead}, 1).is_at_start = true;
    } else if (kind == 3) {
      plant({Cause::host, Health::slow}, 1).is_at_largest_size = true;
    } else if (kind == 4) {
      plant({Cause::link, any_state()}, 2);
    } else {
      plant({Cause::host, any_state()}, 1).spares_host_alone = random_() % 2 == 0;
    }
  }

  void plant_wide_fault() {
    const auto kind = random_() % 3;
    if (kind == 0) {
      plant({.kind = Cause::setting, .state = any_state(), .settings = {"NCCL_ALGO=Tree"}}, 0);
    } else if (kind == 1) {
      // A slow majority, as far as two good hosts are left.
      const auto count =
          std::min(free_.size() - 2, std::size_t(double(hosts.size()) * draw(0.55, 0.75)) + 1);
      for (std::size_t host = 0; host < count; ++host) plant({Cause::host, Health::slow}, 1);
    } else {
      Finding islands{Cause::islands, Health::slow};
      const auto apart = free_.end() - std::ptrdiff_t(2 + random_() % (free_.size() - 3));
      islands.groups = {{free_.begin(), apart}, {apart, free_.end()}};
      // A bad host is in no island, and a bad link or GPU lies within one.
      for (const Finding& fault : faults) {
        if (fault.kind == Cause::link || fault.kind == Cause::device)
          std::ranges::copy(fault.hosts, std::back_inserter(islands.groups[0]));
      }
      for (HostNameList& group : islands.groups) std::ranges::sort(group);
      plant(std::move(islands), 0);
    }
  }

  static bool is_hit(const Finding& fault, const Observation& seen) {
    const auto count_in = [&](const HostNameList& list) {
      return std::ranges::count_if(seen.ends, [&](const Endpoint& end) {
        return std::ranges::binary_search(list, end.host) &&
               (fault.device.empty() || std::ranges::count(end.devices, fault.device) > 0);
      });
    };
    if (fault.kind == Cause::setting) return !seen.variables.empty();
    if (fault.kind == Cause::islands)
      return count_in(fault.groups[0]) > 0 && count_in(fault.groups[1]) > 0;
    return fault.kind != Cause::missing_gpu &&
           count_in(fault.hosts) >= (fault.kind == Cause::link ? 2 : 1);
  }

  static void fail_at_start(Observation& seen, std::vector<Endpoint> named, bool is_local) {
    seen.test = "all_reduce";
    seen.ends = std::move(named);
    seen.health = Health::dead;
    seen.has_all_hosts = false;
    seen.is_local_failure = is_local;
  }

  Observation run(std::vector<Endpoint> ends) {
    Observation seen{"all_reduce on"};
    seen.ends = std::move(ends);
    seen.file = fmt::format("{}.log", ++files_);
    for (Endpoint& end : seen.ends) {
      if (!faults.empty() && faults[0].kind == Cause::missing_gpu && faults[0].hosts[0] == end.host)
        std::erase(end.devices, gpus.back());
      end.gpus = end.devices.size();
      seen.test += " " + std::to_string(end.gpus);
    }
    // The variable is set in some runs of every cluster, and is harmless in most.
    if (random_() % 4 == 0) seen.variables["NCCL_ALGO"] = "Tree";
    const double peak =
        (seen.ends.size() == 1 ? 370 : 45 * double(seen.ends[0].gpus)) * draw(1 - noise, 1 + noise);
    double share = 1;
    double largest_share = 1;
    for (std::size_t i = 0; i < faults.size(); ++i) {
      if (!is_hit(faults[i], seen) || (effects_[i].spares_host_alone && seen.ends.size() == 1))
        continue;
      if (effects_[i].is_at_start) {
        fail_at_start(seen, {{faults[i].hosts[0]}}, true);
        return seen;
      }
      if (faults[i].state != Health::slow) seen.health = std::max(seen.health, faults[i].state);
      double& kept = effects_[i].is_at_largest_size ? largest_share : share;
      kept = std::min(kept, effects_[i].share);
    }
    if (draw(0, 1) < crash_rate) {
      ++random_crashes;
      seen.health = Health::dead;
      if (random_() % 3 == 0) fail_at_start(seen, {{seen.ends.back().host}}, random_() % 2 == 0);
    }
    if (seen.health != Health::ok) return seen;
    const bool has_other_sizes = draw(0, 1) < other_sizes_rate_;
    for (std::int64_t size = has_other_sizes ? 128 << 20 : 64 << 20; size < 2LL << 30;
         size *= has_other_sizes ? 2 : 4) {
      seen.rates[size] = peak * double(size) / double(size + (8 << 20)) * draw(0.99, 1.01) *
                         std::min(share, size == 1 << 30 ? largest_share : 1);
    }
    return seen;
  }

  std::mt19937 random_;
  std::vector<std::string> free_;
  std::vector<Effect> effects_;
  bool has_one_gpu_runs_;
  double other_sizes_rate_;
  std::size_t files_ = 0;
};

}  // namespace ranksweep
