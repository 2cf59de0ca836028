#include "worker/protocol/variant_run.hpp"

#include <algorithm>
#include <set>

#include "core/json.hpp"
#include "core/statistics.hpp"
#include "core/warnings.hpp"
#include "worker/protocol/vote.hpp"

namespace ranksweep {

RANKSWEEP_MESSAGE_FIELDS(RankFindings, times, group, work, metrics, warnings)

namespace {

/// The time is that of the slowest rank, so the work is that of the busiest.
void keep_busiest(Work& kept, const Work& other) {
  if (other.bytes > kept.bytes) kept.bus_factor = other.bus_factor;
  kept.bytes = std::max(kept.bytes, other.bytes);
  kept.memory_bytes = std::max(kept.memory_bytes, other.memory_bytes);
  kept.flops = std::max(kept.flops, other.flops);
  kept.tokens = std::max(kept.tokens, other.tokens);
  kept.elements = std::max(kept.elements, other.elements);
}

void add_warnings(LaunchReport& report, const std::vector<RankFindings>& by_rank) {
  std::vector<std::string> hosts;
  std::map<std::string, std::set<int>> ranks_by_code;
  for (const RankFindings& found : by_rank) {
    hosts.push_back(found.times.host);
    for (const Warning& warning : found.warnings)
      ranks_by_code[warning.code].insert(found.times.rank);
  }
  for (const auto& [code, ranks] : ranks_by_code) {
    Warning warning =
        *std::ranges::find(by_rank[std::size_t(*ranks.begin())].warnings, code, &Warning::code);
    if (ranks.size() < by_rank.size()) {
      warning.message = name_ranks({ranks.begin(), ranks.end()}, hosts) + ": " + warning.message;
    }
    report.warn(std::move(warning));
  }
}

}  // namespace

void RankFindings::add(const Telemetry& telemetry) {
  merge_metrics(metrics, telemetry.metrics);
  warnings.insert(warnings.end(), telemetry.warnings.begin(), telemetry.warnings.end());
}

void gather_findings(const Control& job, const RankFindings& local, LaunchReport& report) {
  std::vector<RankFindings> by_rank;
  for (const std::string& text : job.gather(dump(local))) by_rank.push_back(Json::parse(text));
  report.work = local.work;
  for (const RankFindings& found : by_rank) {
    report.ranks.push_back(found.times);
    if (found.group) report.groups.push_back(*found.group);
    keep_busiest(report.work, found.work);
    merge_metrics(report.metrics, found.metrics);
  }
  for (int index = 0; GroupTimes & group : report.groups) group.group = index++;
  add_warnings(report, by_rank);
}

VariantRun::VariantRun(Rank& rank, const VariantSpec& spec)
    : row_index(spec.row), rank_(rank), spec_(spec) {}

std::size_t VariantRun::max_batch() const {
  const bool needs_slot_each = rotation().in_place && !rotation().fixed_slots;
  const std::size_t most = std::min(rotation().max_batch, needs_slot_each ? slots() : SIZE_MAX);
  return rotation().batch_is_fixed ? most : std::min(most, batch_limit_);
}

std::optional<Warning> VariantRun::why_not_cold(bool can_evict) const {
  const bool is_cold_within = batch() <= used_slots() || rotation().outlasts_cache(used_slots());
  const bool is_cold_at_start = can_evict || rotation().outlasts_cache(1);
  if (rotation().slot_bytes == 0 || (is_cold_within && is_cold_at_start)) return {};
  return make_warning("cache_not_cold");
}

void VariantRun::set_batch(std::size_t calls) {
  batch_ = calls;
  replay_ = bind_calls();
}

bool VariantRun::capture() {
  Graph graph;
  report.algorithm = library().algorithms_of([&] { graph = record_graph(); });
  is_captured_ = true;
  has_host_nodes_ = graph.has_host_nodes;
  const bool has_work = graph.launch != nullptr;
  replay_ = has_work ? std::move(graph.launch) : [] {};
  return has_work;
}

void VariantRun::enter(Phase phase) const {
  rank_.enter(phase, row_index);
  // No step has more than two replays, and a check may slow one down several times.
  rank_.allow(call_seconds_ * static_cast<double>(batch_) * (phase == Phase::check ? 8 : 3));
}

double VariantRun::median_us() const { return median(report.samples_us); }

void VariantRun::set_status(const Ballot& outcome) {
  report.status = outcome.status;
  report.message = outcome.text;
}

void VariantRun::record_verdict(const Scorecard& scorecard, bool has_compared,
                                const std::function<std::string()>& why_inconclusive) {
  if (report.status == Status::wrong) {
    report.check = Check::failed;
    if (const std::uint64_t count = scorecard.wrong_elements(); count > 0)
      report.wrong_elements = count;
  }
  if (!is_alive() || !has_compared) return;

  // A benchmark's metric of the same name takes precedence.
  Metrics errors = scorecard.errors();
  if (rank_.control().is_root()) report.metrics.merge(errors);
  report.message = why_inconclusive();
  if (report.message.empty()) report.check = Check::passed;
}

}  // namespace ranksweep
