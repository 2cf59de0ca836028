#include "launcher/sweep/ledger.hpp"

#include <algorithm>
#include <numeric>
#include <sstream>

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
  const auto rate = row.metrics.find("tokens_per_s");
  if (rate == row.metrics.end()) return std::nullopt;
  return rate->second / row.world_size;
}

}  // namespace

Ledger::Ledger(const RunOptions& options, const Plan& plan, Results& results, ResultStore& store,
               Console& console)
    : options_(options), results_(results), store_(store), console_(console) {
  for (const PlannedLaunch& launch : plan.launches) {
    for (const PlannedCase& planned : launch.cases) {
      cases_.push_back(&planned);
      case_of_.insert(case_of_.end(), planned.variants.size(), &planned);
    }
  }
  for (std::size_t index = 0; index < results.rows.size(); ++index) {
    if (is_unfinished(index)) launches_due_ += options.launches - row(index).launches.size();
    if (tokens_per_rank(row(index)))
      scaling_base_.try_emplace(identity_at_any_size(row(index)), index);
  }
  if (options.format != Format::table) return;
  table_.emplace(results);
  console.results(banner(results));
}

bool Ledger::is_due(std::size_t index, std::size_t launch) const {
  const Status status = row(index).status;
  return (status == Status::planned || status == Status::ok) &&
         row(index).launches.size() <= launch;
}

void Ledger::add(JournalRecord record) {
  if (!record.placements.empty()) {
    std::vector<RankPlacement>& known = results_.environment.ranks;
    std::erase_if(known, [&](const RankPlacement& old) {
      return old.world_size == record.placements[0].world_size;
    });
    known.insert(known.end(), record.placements.begin(), record.placements.end());
  }
  std::vector<std::size_t> changed;
  for (IndexedRow& finished : record.rows) merge(finished.index, std::move(finished.row), changed);
  store_.note_changes(changed);
}

void Ledger::condemn(std::size_t index, Status status, std::string message) {
  add({.rows = {{index, {.status = status, .message = std::move(message)}}}});
}

void Ledger::merge(std::size_t index, Row launch, std::vector<std::size_t>& changed) {
  Row& merged = results_.rows.at(index);
  add_launch(merged, std::move(launch), options_.figures);
  launches_done_ += merged.status == Status::ok ? 1 : options_.launches - merged.launches.size();
  has_new_broken_row_ = has_new_broken_row_ || is_broken(merged.status);
  changed.push_back(index);

  // A case's rows arrive in order, so the reference is up to date when the others need it.
  const std::size_t reference = case_of_[index]->first_row;
  if (index != reference) merged.speedup = paired_speedup(merged, row(reference));
  if (index == reference && merged.status != Status::ok) {
    for (const std::size_t rival : rows_of(*case_of_[index])) {
      if (std::exchange(results_.rows[rival].speedup, std::nullopt)) changed.push_back(rival);
    }
  }

  if (const auto own = tokens_per_rank(merged)) {
    const std::size_t base =
        scaling_base_.try_emplace(identity_at_any_size(merged), index).first->second;
    if (const auto best = tokens_per_rank(row(base)))
      merged.metrics["scaling_efficiency"] = *own / *best;
  }
}

void Ledger::publish() {
  store_.flush();
  print_cases(true);
  console_.progress(launches_done_, launches_due_);
}

void Ledger::print_cases(bool finished_only) {
  for (; table_ && printed_cases_ < cases_.size(); ++printed_cases_) {
    const PlannedCase& planned = *cases_[printed_cases_];
    const auto rows = rows_of(planned);
    if (finished_only &&
        std::ranges::any_of(rows, [&](auto index) { return is_unfinished(index); }))
      return;
    if (std::ranges::all_of(rows, [&](auto index) { return row(index).status == Status::planned; }))
      continue;
    console_.results(table_->case_lines(planned.first_row, rows.size()));
  }
}

void Ledger::close() {
  results_.complete = true;
  for (std::size_t index = 0; index < results_.rows.size(); ++index) {
    results_.complete = results_.complete && !is_unfinished(index);
  }
  // Printed even if the disk is full: the terminal may then be the only copy.
  std::exception_ptr unsaved;
  try {
    store_.save();
  } catch (...) {
    unsaved = std::current_exception();
  }
  print_cases(false);
  std::ostringstream rest;
  if (!table_) write_report(rest, results_, options_.format);
  console_.results(table_ ? table_->summary() : rest.str());
  if (unsaved) std::rethrow_exception(unsaved);
}

}  // namespace ranksweep
