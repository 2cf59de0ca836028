#include "launcher/sweep/result_collector.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/compare/unpaired.hpp"
#include "core/pairing.hpp"

namespace ranksweep {
namespace {

auto rows_of(const PlannedCase& planned) {
  std::vector<std::size_t> rows(planned.variants.size());
  std::iota(rows.begin(), rows.end(), planned.first_row);
  return rows;
}

std::string identity_at_any_size(const Row& row) {
  return row_identity({.benchmark = row.benchmark, .variant = row.variant, .params = row.params});
}

std::optional<double> tokens_per_rank(const Row& row) {
  const auto rate = row.metrics.find(metric::tokens.name);
  if (rate == row.metrics.end()) return std::nullopt;
  return rate->second / row.world_size;
}

}  // namespace

ResultCollector::ResultCollector(const RunOptions& options, const Plan& plan, Results& results,
                                 ResultStore& store, Console& console)
    : options_(options), results_(results), store_(store), console_(console) {
  if (options.report) report_.emplace(results, *options.report, console);
  for (const PlannedLaunch& launch : plan.launches) {
    for (const PlannedCase& planned : launch.cases) {
      cases_.push_back(&planned);
      case_of_.insert(case_of_.end(), planned.variants.size(), &planned);
    }
  }
  for (std::size_t index = 0; index < results.rows.size(); ++index) {
    floors_.judge(results.rows[index]);
    if (is_unfinished(index)) launches_due_ += options.launches - row(index).launches.size();
    if (tokens_per_rank(row(index)))
      scaling_base_.try_emplace(identity_at_any_size(row(index)), index);
  }
}

bool ResultCollector::is_due(std::size_t index, std::size_t launch) const {
  return row(index).status == Status::planned ||
         (takes_more_launches(row(index)) && row(index).launches.size() <= launch);
}

bool ResultCollector::is_finished(const PlannedCase& planned) const {
  return std::ranges::none_of(rows_of(planned), [&](auto index) { return is_unfinished(index); });
}

void ResultCollector::add(const RanksStarted& record) {
  std::vector<RankPlacement>& known = results_.environment.ranks;
  std::erase_if(known, [&](const RankPlacement& old) {
    return old.world_size == record.placements.at(0).world_size;
  });
  known.insert(known.end(), record.placements.begin(), record.placements.end());
}

void ResultCollector::add(CaseEnded record) {
  for (IndexedRow& finished : record.rows) merge(finished.index, std::move(finished.row));
  const PlannedCase& planned = *case_of_[record.rows.front().index];
  const auto rows = std::span(results_.rows).subspan(planned.first_row, planned.variants.size());
  compare_variants(rows);
  if (planned.has_all_parts) set_hidden_fractions(rows);
  store_.note_changes(planned.first_row, planned.variants.size(), is_finished(planned));
}

void ResultCollector::mark_failed(std::size_t index, Status status, std::string message) {
  add(CaseEnded{{{index, {.status = status, .message = std::move(message)}}}});
}

void ResultCollector::merge(std::size_t index, Row launch) {
  Row& merged = results_.rows.at(index);
  launches_done_ += launch.status == Status::ok ? 1 : options_.launches - merged.launches.size();
  options_.job.secrets.hide_in_messages(launch);
  add_launch(merged, std::move(launch), options_.figures);
  floors_.judge(merged);
  has_new_broken_row_ = has_new_broken_row_ || is_broken(merged.status) ||
                        (is_below_floor(merged) && !is_unfinished(index));

  if (const auto own = tokens_per_rank(merged)) {
    const std::size_t base =
        scaling_base_.try_emplace(identity_at_any_size(merged), index).first->second;
    if (const auto best = tokens_per_rank(row(base)))
      merged.metrics[metric::scaling.name] = *own / *best;
  }
}

void ResultCollector::publish() {
  store_.flush();
  print_cases(true);
  console_.progress(launches_done_, launches_due_);
}

void ResultCollector::print_cases(bool finished_only) {
  for (; report_ && printed_cases_ < cases_.size(); ++printed_cases_) {
    const PlannedCase& planned = *cases_[printed_cases_];
    const auto rows = rows_of(planned);
    if (finished_only && !is_finished(planned)) return;
    if (std::ranges::all_of(rows, [&](auto index) { return row(index).status == Status::planned; }))
      continue;
    report_->add_case(planned.first_row, rows.size());
  }
}

void ResultCollector::close() {
  store_.abandon_retries();
  results_.complete = true;
  for (std::size_t index = 0; index < results_.rows.size(); ++index) {
    results_.complete = results_.complete && !is_unfinished(index);
  }
  // Part of a sweep has the mean of its small sizes.
  if (results_.complete) floors_.judge_means(results_.rows);
  compare_across_launches(results_.rows, options_.selection.variable_axes);
  // Printed even if the disk is full: the terminal may then be the only copy.
  std::exception_ptr unsaved;
  try {
    store_.finish();
  } catch (...) {
    unsaved = std::current_exception();
  }
  print_cases(false);
  if (report_) report_->finish();
  if (unsaved) std::rethrow_exception(unsaved);
}

}  // namespace ranksweep
