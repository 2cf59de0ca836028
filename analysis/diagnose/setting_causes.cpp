// Causes that lie in how runs were set up: variables, versions, the network, the test, the job
// size.
#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/evidence.hpp"

namespace ranksweep {
namespace {

/// Divides the runs into those that have some property, and those that are known to lack it.
struct RunSplit {
  std::vector<std::string> labels;
  Indices with = {};
  std::size_t bad_with = 0;
  Indices without = {};
  std::size_t bad_without = 0;

  void add(const Evidence& evidence, std::size_t index, bool has_it) {
    (has_it ? with : without).push_back(index);
    (has_it ? bad_with : bad_without) += evidence.is_bad(index) ? 1 : 0;
  }

  /// Fisher's exact test: the chance that so many of the bad runs have the property.
  double chance() const {
    const auto log_ways = [](std::size_t all, std::size_t some) {
      return std::lgamma(double(all + 1)) - std::lgamma(double(some + 1)) -
             std::lgamma(double(all - some + 1));
    };
    const std::size_t bad = bad_with + bad_without;
    double sum = 0;
    for (std::size_t count = bad_with; count <= std::min(bad, with.size()); ++count) {
      sum += std::exp(log_ways(with.size(), count) + log_ways(without.size(), bad - count) -
                      log_ways(with.size() + without.size(), bad));
    }
    return sum;
  }

  bool is_nearly_always_bad() const { return !without.empty() && 10 * bad_with >= 9 * with.size(); }
  bool is_perfect() const {
    return !without.empty() && bad_with == with.size() && bad_without == 0;
  }
  bool is_needed() const {
    return !without.empty() && 10 * bad_without * with.size() <= bad_with * without.size();
  }
};

/// "NAME=value" or "NAME unset". Absent where the log may have ended before it said.
std::optional<std::string> setting_of(const Observation& seen, const std::string& name,
                                      bool is_echoed) {
  for (const TextByName* settings : {&seen.variables, &seen.reported}) {
    if (const auto found = settings->find(name); found != settings->end())
      return name + "=" + found->second;
  }
  const bool has_all_reports = seen.reported.contains("network") && !seen.rates.empty();
  if (is_echoed || (has_all_reports && name.starts_with("NCCL_"))) return name + " unset";
  return std::nullopt;
}

/// Settings that divide the runs alike cannot be told apart, and make one split.
std::vector<RunSplit> setting_splits(const Evidence& evidence, const Indices& runs) {
  // A variable with more values than this is more likely a name or a path of each job.
  constexpr std::size_t most_values = 8;
  std::map<std::string, bool> is_echoed;
  for (const std::size_t index : runs) {
    for (const auto& [name, value] : evidence.run(index).seen->variables) is_echoed[name] = true;
    for (const auto& [name, value] : evidence.run(index).seen->reported)
      is_echoed.try_emplace(name);
  }
  std::vector<RunSplit> splits;
  for (const auto& [name, echoed] : is_echoed) {
    std::map<std::string, Indices> by_value;
    for (const std::size_t index : runs) {
      if (const auto label = setting_of(*evidence.run(index).seen, name, echoed))
        by_value[*label].push_back(index);
    }
    const bool is_all_distinct = by_value.size() > 2 && by_value.size() == runs.size();
    if (by_value.size() < 2 || by_value.size() > most_values || is_all_distinct) continue;
    for (const auto& [label, with] : by_value) {
      const auto twin = std::ranges::find(splits, with, &RunSplit::with);
      if (twin != splits.end()) {
        twin->labels.push_back(label);
        continue;
      }
      RunSplit& split = splits.emplace_back(RunSplit{{label}});
      for (const auto& [other, of_other] : by_value) {
        for (const std::size_t index : of_other) split.add(evidence, index, other == label);
      }
    }
  }
  return splits;
}

std::string counts_text(const Evidence& evidence, const RunSplit& split) {
  if (evidence.state == Health::slow && !split.is_nearly_always_bad()) {
    if (const Weight weight = evidence.weigh(split.with); weight.is_usual()) {
      return fmt::format(
          "{} such runs were {:.0f}% slower than the {} others", split.with.size(),
          100 * (1 - std::exp(weight.log_ratio - evidence.weigh(split.without).log_ratio)),
          split.without.size());
    }
  }
  return fmt::format("{} of {} such runs {}, and {} of the {} others", split.bad_with,
                     split.with.size(),
                     evidence.state == Health::slow   ? "were slow"
                     : evidence.state == Health::dead ? "failed"
                                                      : "gave wrong results",
                     split.bad_without, split.without.size());
}

/// The runs that count, or none if none of them is in doubt. A run that failed in another way
/// counts too, or the few that are left of a setting's runs would seem to be all of them.
Indices runs_to_split(const Evidence& evidence) {
  Indices runs;
  bool is_in_doubt = false;
  for (std::size_t index = 0; index < evidence.survey.runs.size(); ++index) {
    const GradedRun& run = evidence.run(index);
    const bool is_other_failure =
        evidence.state > Health::slow && run.health > Health::slow && run.health != evidence.state;
    if (evidence.counts(index) || is_other_failure) runs.push_back(index);
    is_in_doubt |=
        evidence.is_bad(index) ||
        (evidence.state == Health::slow && run.log_ratio.value_or(0) < evidence.survey.slow_limit);
  }
  if (!is_in_doubt) runs.clear();
  return runs;
}

/// Returns whether it found one.
bool blame_one_setting(Evidence& evidence, bool must_nearly_always_fail) {
  std::vector<RunSplit> splits = setting_splits(evidence, runs_to_split(evidence));
  std::erase_if(splits, [&, count = double(splits.size())](const RunSplit& split) {
    if (evidence.state == Health::slow) {
      // Noise may cover each run, and not all of them together.
      const Weight weight = evidence.weigh(split.with);
      if (weight.is_usual() && 10 * weight.contradictions <= weight.bad.size() &&
          evidence.stands_out(weight, split.without))
        return false;
    }
    if (split.bad_with == 0 || 2 * split.bad_without > split.without.size()) return true;
    // However few such runs there are, they cannot be held against their hosts.
    if (split.is_perfect()) return false;
    return !(must_nearly_always_fail ? split.is_nearly_always_bad() : split.is_needed()) ||
           split.chance() * count > (must_nearly_always_fail ? 0.05 : 0.01);
  });
  if (splits.empty()) return false;
  const RunSplit best = *std::ranges::min_element(splits, {}, &RunSplit::chance);
  const auto bad_of = [&](const RunSplit& split) {
    return runs_where(split.with, [&](std::size_t index) { return evidence.is_bad(index); });
  };
  Finding finding{Cause::setting, evidence.state};
  std::vector<std::string> parts;
  for (const RunSplit& split : splits) {
    if (bad_of(split) != bad_of(best)) continue;
    finding.settings.insert(finding.settings.end(), split.labels.begin(), split.labels.end());
    parts.push_back(
        fmt::format("With {}, {}.", join(split.labels, " and "), counts_text(evidence, split)));
  }
  finding.message =
      "The trouble follows a setting or a version, and not a host. " + join(parts, " ");
  evidence.explain(std::move(finding), must_nearly_always_fail ? best.with : bad_of(best));
  return true;
}

void blame_job_size(Evidence& evidence) {
  const Indices runs = runs_where(runs_to_split(evidence), [&](std::size_t index) {
    return evidence.run(index).seen->has_all_hosts;
  });
  std::set<std::size_t> sizes;
  for (const std::size_t index : runs) sizes.insert(evidence.run(index).hosts.size());
  for (const std::size_t size : sizes) {
    RunSplit split;
    for (const std::size_t index : runs)
      split.add(evidence, index, evidence.run(index).hosts.size() >= size);
    if (split.bad_with < 2 || !split.is_nearly_always_bad() || !split.is_needed() ||
        (!split.is_perfect() && split.chance() > 0.01))
      continue;
    Finding finding{Cause::scale, evidence.state,
                    evidence.survey.names_of(evidence.survey.hosts_of(split.with))};
    finding.message = fmt::format("The trouble follows the size of the job. With {} or more, {}.",
                                  count_of(size, "host"), counts_text(evidence, split));
    evidence.explain(std::move(finding), split.with);
    return;
  }
}

void blame_collapse(Evidence& evidence) {
  const Indices collapsed = runs_where(evidence.counting_runs(), [&](std::size_t index) {
    return evidence.is_bad(index) &&
           evidence.run(index).reference == GradedRun::Reference::fewer_hosts;
  });
  if (collapsed.empty()) return;
  std::size_t fewest = SIZE_MAX;
  for (const std::size_t index : collapsed)
    fewest = std::min(fewest, evidence.run(index).hosts.size());
  Finding finding{Cause::scale, Health::slow,
                  evidence.survey.names_of(evidence.survey.hosts_of(collapsed))};
  finding.message = fmt::format(
      "The fabric is fine in small jobs and collapses in larger ones: {} on {} or more reached "
      "less than a quarter of the rate on fewer hosts.",
      count_of(collapsed.size(), "run"), count_of(fewest, "host"));
  evidence.explain(std::move(finding), collapsed);
}

/// A test that fails wherever it runs, or all of them.
void blame_tests(Evidence& evidence) {
  const Indices runs = runs_to_split(evidence);
  if (runs.size() > 1 && evidence.weigh(runs).is_consistent()) {
    Finding finding{Cause::cluster, evidence.state};
    finding.message = fmt::format(
        "Every run {}, so the cause is more likely the set-up or the fabric than a host.",
        evidence.predicate());
    finding.suspects = evidence.survey.names_of(evidence.survey.hosts_of(runs));
    evidence.explain(std::move(finding), runs);
    return;
  }
  std::map<std::string, Indices> by_test;
  for (const std::size_t index : runs) {
    const Observation& seen = *evidence.run(index).seen;
    // A run that died early may not have said what it was.
    if (seen.has_all_hosts && !seen.is_live && !seen.test.starts_with("unknown"))
      by_test[seen.test].push_back(index);
  }
  for (const auto& [test, of_test] : by_test) {
    const Weight weight = evidence.weigh(of_test);
    if (!weight.is_consistent() || !weight.is_usual()) continue;
    Finding finding{.kind = Cause::setting, .state = evidence.state, .settings = {"test=" + test}};
    finding.message = fmt::format("The trouble follows a test: {} {} in all of its {} runs.", test,
                                  evidence.predicate(), weight.bad.size());
    finding.suspects = evidence.survey.names_of(evidence.survey.hosts_of(of_test));
    evidence.explain(std::move(finding), of_test);
  }
}

}  // namespace

void blame_sockets(Evidence& evidence) {
  if (evidence.state != Health::slow) return;
  Indices on_sockets;
  Indices others;
  for (std::size_t index = 0; index < evidence.survey.runs.size(); ++index) {
    const Observation& seen = *evidence.run(index).seen;
    if (seen.ends.size() < 2 || seen.rates.empty() || seen.health != Health::ok) continue;
    const bool is_chosen =
        lower_case(setting_of(seen, "NCCL_NET", true).value_or("")) == "nccl_net=socket" ||
        setting_of(seen, "NCCL_IB_DISABLE", true) == "NCCL_IB_DISABLE=1";
    const auto network = setting_of(seen, "network", false);
    if (network) (network == "network=Socket" && !is_chosen ? on_sockets : others).push_back(index);
  }
  if (on_sockets.empty()) return;
  const Survey& survey = evidence.survey;
  Finding finding{.kind = others.empty() ? Cause::cluster : Cause::setting,
                  .state = Health::slow,
                  .settings = {"network=Socket"}};
  std::ranges::set_difference(survey.names_of(survey.hosts_of(on_sockets)),
                              survey.names_of(survey.hosts_of(others)),
                              std::back_inserter(finding.suspects));
  finding.message = fmt::format(
      "NCCL fell back to TCP sockets in {}{}. Check the RDMA devices and NCCL's network plugin. If "
      "the hosts have no faster network, set NCCL_NET=Socket to say so.",
      others.empty() ? "every run between hosts that names its network"
                     : count_of(on_sockets.size(), "run"),
      others.empty() || finding.suspects.empty()
          ? ""
          : ", among them all runs of " + brief_hosts(finding.suspects));
  for (const std::size_t index :
       std::span(on_sockets).first(std::min<std::size_t>(3, on_sockets.size()))) {
    GradedRun shown{evidence.run(index).seen};
    std::tie(shown.last_size, shown.rate) = *shown.seen->rates.rbegin();
    shown.first_size = shown.last_size;
    finding.evidence.push_back(shown.describe());
  }
  // If all use sockets, they can still be compared with each other.
  evidence.explain(std::move(finding), others.empty() ? Indices{} : on_sockets);
}

void blame_settings(Evidence& evidence) {
  while (blame_one_setting(evidence, true)) {
  }
}

void blame_circumstances(Evidence& evidence) {
  blame_collapse(evidence);
  blame_job_size(evidence);
  if (evidence.state != Health::slow) blame_tests(evidence);
  while (blame_one_setting(evidence, false)) {
  }
}

}  // namespace ranksweep
