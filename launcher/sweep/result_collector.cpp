#include "launcher/sweep/result_collector.hpp"

#include <algorithm>

#include "analysis/compare/verdicts.hpp"
#include "core/pairing.hpp"

namespace ranksweep {
namespace {

std::string identity_at_any_size(const Row& row) {
  return row_identity({.benchmark = row.benchmark, .variant = row.variant, .params = row.params});
}

std::optional<double> tokens_per_rank(const Row& row) {
  const auto rate = row.metrics.find(metric::tokens.name);
  if (rate == row.metrics.end()) return std::nullopt;
  return rate->second / row.world_size;
}

}  // namespace

ResultCollector::ResultCollector(const SweepSpec& spec, const Plan& plan, Results& results,
                                 std::vector<RowSink*> sinks, Console& console)
    : spec_(spec), plan_(plan), results_(results), sinks_(std::move(sinks)), console_(console) {
  for (std::size_t index = 0; index < results.rows.size(); ++index) {
    min_bandwidths_.judge(results.rows[index]);
    if (is_unfinished(index)) launches_due_ += spec.launches - row(index).launches.size();
    if (tokens_per_rank(row(index)))
      scaling_base_.try_emplace(identity_at_any_size(row(index)), index);
  }
}

std::span<Row> ResultCollector::rows_of(const PlannedCase& planned) const {
  return std::span(results_.rows).subspan(planned.rows.first, planned.rows.count);
}

bool ResultCollector::is_finished(const PlannedCase& planned) const {
  return std::ranges::none_of(
      rows_of(planned), [&](const Row& row) { return lacks_launch(row, spec_.launches - 1); });
}

void ResultCollector::add(const RanksStarted& record) {
  std::vector<RankPlacement>& known = results_.environment.ranks;
  std::erase_if(known, [&](const RankPlacement& old) {
    return old.world_size == record.placements.at(0).world_size;
  });
  known.insert(known.end(), record.placements.begin(), record.placements.end());
}

void ResultCollector::add(CaseEnded record) {
  for (auto& [index, report] : record.reports) merge(index, std::move(report));
  const PlannedCase& planned = plan_.cases[plan_.variants[record.reports.front().row].case_index];
  compare_variants(rows_of(planned));
  if (planned.has_all_parts) set_hidden_fractions(rows_of(planned));
  for (RowSink* sink : sinks_) sink->case_changed(planned.rows, is_finished(planned));
}

void ResultCollector::mark_failed(std::size_t index, Status status, std::string message) {
  add(CaseEnded{{{index, {{status, std::move(message)}}}}});
}

void ResultCollector::merge(std::size_t index, LaunchReport launch) {
  Row& merged = results_.rows.at(index);
  launches_done_ += launch.status == Status::ok ? 1 : spec_.launches - merged.launches.size();
  secrets_.hide_in_messages(launch);
  add_launch(merged, std::move(launch), spec_.summary);
  min_bandwidths_.judge(merged);
  has_new_broken_row_ = has_new_broken_row_ || is_broken(merged.status) ||
                        (is_below_floor(merged) && !is_unfinished(index));

  if (const auto rate = tokens_per_rank(merged)) {
    const std::size_t base =
        scaling_base_.try_emplace(identity_at_any_size(merged), index).first->second;
    if (const auto best = tokens_per_rank(row(base)))
      merged.metrics[metric::scaling.name] = *rate / *best;
  }
}

void ResultCollector::publish() {
  for (RowSink* sink : sinks_) sink->flush();
  for (; ready_cases_ < plan_.cases.size() && is_finished(plan_.cases[ready_cases_]);
       ++ready_cases_) {
    for (RowSink* sink : sinks_) sink->case_ready(plan_.cases[ready_cases_].rows);
  }
  console_.progress(launches_done_, launches_due_);
}

void ResultCollector::close() {
  for (RowSink* sink : sinks_) sink->jobs_ended();
  results_.complete = true;
  for (std::size_t index = 0; index < results_.rows.size(); ++index) {
    results_.complete = results_.complete && !is_unfinished(index);
  }
  // Part of a sweep has the mean of its small sizes.
  if (results_.complete) min_bandwidths_.judge_means(results_.rows);
  compare_across_launches(results_.rows, spec_.selection.variable_axes);
  const auto has_outcome = [](const Row& row) { return row.status != Status::planned; };
  // One sink's error must not stop the others: with a full disk, the terminal has the only copy.
  std::exception_ptr first_error;
  for (RowSink* sink : sinks_) {
    try {
      for (const PlannedCase& planned : std::span(plan_.cases).subspan(ready_cases_)) {
        if (std::ranges::any_of(rows_of(planned), has_outcome)) sink->case_ready(planned.rows);
      }
      sink->finish();
    } catch (...) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace ranksweep
