// A GPU that is bad at the same PCI address on many hosts. It would otherwise be laid on the hosts
// that were given it most often.
#include <fmt/format.h>

#include "analysis/diagnose/evidence.hpp"

namespace ranksweep {
namespace {

/// Leaves out the tests in which the GPU often does well, whose slow runs need another cause.
Indices runs_that_show_it(const Evidence& evidence, const Indices& runs) {
  if (evidence.state != Health::slow) return runs;
  std::map<std::size_t, int> leads;
  for (const std::size_t index : runs) {
    if (!evidence.counts(index)) continue;
    const GradedRun& run = evidence.run(index);
    const bool is_well = *run.log_ratio > std::max(evidence.survey.slow_limit / 2,
                                                   3 * run.noise + evidence.survey.slow_limit);
    leads[run.test] += is_well ? -3 : 1;
  }
  return runs_where(runs, [&](std::size_t index) { return leads[evidence.run(index).test] >= 0; });
}

void blame_position(Evidence& evidence, const std::string& device, const Indices& family) {
  Indices with;
  Indices without;
  std::set<std::size_t> holders;
  for (const std::size_t index : family) {
    if (!evidence.counts(index)) continue;
    bool is_in = false;
    for (const Endpoint& end : evidence.run(index).seen->ends) {
      if (!has_device(end, device)) continue;
      is_in = true;
      holders.insert(evidence.survey.host_index(end.host));
    }
    (is_in ? with : without).push_back(index);
  }
  if (holders.size() < 3 || without.empty()) return;
  const Weight weight = evidence.weigh(with);
  const auto passes = std::ranges::count_if(
      holders, [&](std::size_t host) { return evidence.has_passed(host, with.front()); });
  if (!weight.is_consistent() || !evidence.stands_out(weight, without) ||
      2 * std::size_t(passes) < holders.size())
    return;
  // The runs may all share one host, and then that host's GPU is the simpler cause.
  const auto is_in_all = [&](std::size_t host) {
    return std::ranges::all_of(
        with, [&](std::size_t index) { return evidence.run(index).has_host(host); });
  };
  if (std::ranges::any_of(holders, is_in_all)) return;
  add_device_finding(evidence, device, {holders.begin(), holders.end()}, with, {});
}

}  // namespace

void add_device_finding(Evidence& evidence, const std::string& device, const Indices& hosts,
                        const Indices& runs, const std::vector<std::string>& twins) {
  Finding finding{Cause::device, evidence.state, {}, device};
  const auto known = std::ranges::find_if(evidence.findings, [&](const Finding& other) {
    return other.kind == Cause::device && other.device == device && other.state == finding.state;
  });
  Indices all = hosts;
  if (known != evidence.findings.end()) {
    finding = std::move(*known);
    evidence.findings.erase(known);
    for (const std::string& host : finding.hosts) all.push_back(evidence.survey.host_index(host));
  }
  finding.hosts = evidence.survey.names_of(all);
  finding.is_confirmed = true;
  finding.message = fmt::format(
      "The GPU at {}, or its path to the others, {} on {}.{}", device, evidence.predicate(),
      brief_hosts(finding.hosts),
      twins.empty()
          ? ""
          : fmt::format(" It could be {}, which always ran with it.", join(twins, " or ")));
  evidence.explain(std::move(finding), runs_that_show_it(evidence, runs));
}

void blame_positions(Evidence& evidence) {
  std::map<std::size_t, Indices> families;
  std::map<std::size_t, std::set<std::string_view>> in_bad_runs;
  for (const std::size_t index : evidence.counting_runs()) {
    families[evidence.family(index)].push_back(index);
    if (!evidence.is_bad(index)) continue;
    for (const Endpoint& end : evidence.run(index).seen->ends)
      in_bad_runs[evidence.family(index)].insert(end.devices.begin(), end.devices.end());
  }
  for (const auto& [family, devices] : in_bad_runs) {
    for (const std::string_view device : devices)
      blame_position(evidence, std::string(device), families.at(family));
  }
}

AddressesByFamily addresses_in_all_bad_runs(const Evidence& evidence) {
  std::map<std::size_t, Indices> families;
  for (const std::size_t index : evidence.counting_runs())
    families[evidence.family(index)].push_back(index);
  AddressesByFamily common;
  for (const auto& [family, runs] : families) {
    const Indices bad = runs_where(runs, [&](std::size_t index) { return evidence.is_bad(index); });
    const auto is_in_all = [&](std::size_t host) {
      return std::ranges::all_of(
          bad, [&](std::size_t index) { return evidence.run(index).has_host(host); });
    };
    if (bad.empty() || std::ranges::any_of(evidence.run(bad[0]).hosts, is_in_all)) continue;
    std::set<std::string> devices;
    for (const Endpoint& end : evidence.run(bad[0]).seen->ends)
      devices.insert(end.devices.begin(), end.devices.end());
    for (const std::string& device : devices) {
      const auto has_it = [&](std::size_t index) {
        return std::ranges::any_of(evidence.run(index).seen->ends,
                                   [&](const Endpoint& end) { return has_device(end, device); });
      };
      if (!std::ranges::all_of(bad, has_it)) continue;
      const double share = double(std::ranges::count_if(runs, has_it)) / double(runs.size());
      // An address that is already known to be bad elsewhere needs less evidence.
      const bool is_known = std::ranges::count(evidence.findings, device, &Finding::device) > 0;
      if (std::pow(share, double(bad.size())) < (is_known ? 0.05 : 0.001 / double(devices.size())))
        common[family].insert(device);
    }
  }
  return common;
}

void blame_common_positions(Evidence& evidence) {
  for (const auto& [family, devices] : addresses_in_all_bad_runs(evidence)) {
    const Indices bad = runs_where(evidence.counting_runs(), [&, of = family](std::size_t index) {
      return evidence.is_bad(index) && evidence.family(index) == of;
    });
    Finding finding{Cause::device, evidence.state, {}, *devices.begin()};
    finding.suspects = evidence.survey.names_of(evidence.survey.hosts_of(bad));
    finding.message = fmt::format(
        "The GPU at {} {} in some runs: it is in all {} bad runs of {} that nothing else explains, "
        "on {}.",
        join({devices.begin(), devices.end()}, " or "), evidence.predicate(), bad.size(),
        evidence.state == Health::slow ? evidence.run(bad[0]).seen->test : "any test",
        brief_hosts(finding.suspects));
    evidence.explain(std::move(finding), bad);
  }
}

}  // namespace ranksweep
