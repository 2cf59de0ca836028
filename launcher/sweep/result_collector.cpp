#include "launcher/sweep/result_collector.hpp"

#include <algorithm>

#include "analysis/compare/verdicts.hpp"
#include "analysis/report/display.hpp"
#include "core/pairing.hpp"
#include "core/warnings.hpp"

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

void update_noise_warning(Row& row, const Method& method) {
  std::erase_if(row.warnings, [](const Warning& warning) { return warning.code == "noisy"; });
  if (row.latency_us.empty()) return;
  double error = Estimate{row.latency_us.at("median"), row.median_interval_us}.relative_error();
  if (row.speedup)
    error =
        std::max(error, Estimate{row.speedup->ratio, interval_of(*row.speedup)}.relative_error());
  if (error <= method.precision) return;
  row.warn(
      make_warning("noisy", fmt::format("the median or the speed-up is not known to within {:g}%",
                                        method.precision * 100)));
}

}  // namespace

std::size_t repeats_due_for(std::span<const Row> rows, const SweepSpec& spec) {
  if (spec.spread != Spread::launches) return spec.least_repeats();
  std::size_t most = spec.least_repeats();
  for (const Row& row : rows) most = std::max(most, repeats_of(row));
  const auto lags = [&](const Row& row) { return lacks_repeats(row, most); };
  const bool needs_another = most < spec.most_repeats() && std::ranges::none_of(rows, lags) &&
                             is_winner_open(rows, spec.method.precision);
  return needs_another ? most + 1 : most;
}

ResultCollector::ResultCollector(const SweepSpec& spec, const Plan& plan, Results& results,
                                 std::vector<RowSink*> sinks, Console& console)
    : spec_(spec), plan_(plan), results_(results), sinks_(std::move(sinks)), console_(console) {
  for (std::size_t index = 0; index < results.rows.size(); ++index) {
    min_bandwidths_.judge(results.rows[index]);
    if (tokens_per_rank(row(index)))
      scaling_base_.try_emplace(identity_at_any_size(row(index)), index);
  }
  for (const PlannedCase& planned : plan.cases) {
    repeats_due_.push_back(repeats_due_for(rows_of(planned), spec));
    repeats_left_ += repeats_left(planned);
  }
}

std::span<Row> ResultCollector::rows_of(const PlannedCase& planned) const {
  return std::span(results_.rows).subspan(planned.rows.first, planned.rows.count);
}

std::size_t ResultCollector::repeats_left(const PlannedCase& planned) const {
  std::size_t left = 0;
  for (std::size_t index = planned.rows.first; index < planned.rows.end(); ++index) {
    if (is_unfinished(index)) left += repeats_due(index) - repeats_of(row(index));
  }
  return left;
}

void ResultCollector::add(const RanksStarted& record) {
  std::vector<RankPlacement>& known = results_.environment.ranks;
  std::erase_if(known, [&](const RankPlacement& old) {
    return old.world_size == record.placements.at(0).world_size;
  });
  known.insert(known.end(), record.placements.begin(), record.placements.end());
}

void ResultCollector::add(CaseEnded record) {
  const std::size_t case_index = plan_.variants[record.reports.front().row].case_index;
  const PlannedCase& planned = plan_.cases[case_index];
  repeats_left_ -= repeats_left(planned);
  for (auto& [index, report] : record.reports) merge(index, std::move(report));
  compare_variants(rows_of(planned));
  if (planned.has_all_parts) set_hidden_fractions(rows_of(planned));
  repeats_due_[case_index] = repeats_due_for(rows_of(planned), spec_);
  repeats_left_ += repeats_left(planned);

  const bool is_finished = repeats_left(planned) == 0;
  for (Row& row : rows_of(planned)) {
    update_noise_warning(row, spec_.method);
    has_new_broken_row_ = has_new_broken_row_ || (is_finished && is_below_floor(row));
  }
  for (RowSink* sink : sinks_) sink->case_changed(planned.rows, is_finished);
}

void ResultCollector::mark_failed(std::size_t index, Status status, std::string message) {
  add(CaseEnded{{{index, {{status, std::move(message)}}}}});
}

void ResultCollector::merge(std::size_t index, LaunchReport launch) {
  Row& merged = results_.rows.at(index);
  ++repeats_done_;
  if (spec_.spread == Spread::passes) launch.passes = {launch.samples_us.size()};
  secrets_.hide_in_messages(launch);
  add_launch(merged, std::move(launch), spec_.summary);
  min_bandwidths_.judge(merged);
  has_new_broken_row_ = has_new_broken_row_ || is_broken(merged.status);

  if (const auto rate = tokens_per_rank(merged)) {
    const std::size_t base =
        scaling_base_.try_emplace(identity_at_any_size(merged), index).first->second;
    if (const auto best = tokens_per_rank(row(base)))
      merged.metrics[metric::scaling.name] = *rate / *best;
  }
}

void ResultCollector::publish() {
  for (RowSink* sink : sinks_) sink->flush();
  for (; ready_cases_ < plan_.cases.size() && repeats_left(plan_.cases[ready_cases_]) == 0;
       ++ready_cases_) {
    for (RowSink* sink : sinks_) sink->case_ready(plan_.cases[ready_cases_].rows);
  }
  console_.progress(repeats_done_, repeats_done_ + repeats_left_);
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
