#include "launcher/output/result_store.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/results_file.hpp"
#include "core/secrets.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

const Row* first_missing_from(const std::vector<Row>& wanted, const std::vector<Row>& rows) {
  std::unordered_set<std::string> identities;
  for (const Row& row : rows) identities.insert(row_identity(row));
  for (const Row& row : wanted) {
    if (!identities.contains(row_identity(row))) return &row;
  }
  return nullptr;
}

/// Empty if there is none.
std::string difference_in_plan(const Results& earlier, const Results& now) {
  if (const Row* row = first_missing_from(now.rows, earlier.rows))
    return "its plan lacks " + describe(*row);
  if (const Row* row = first_missing_from(earlier.rows, now.rows))
    return "its plan also has " + describe(*row);
  if (!std::ranges::equal(earlier.rows, now.rows, {}, row_identity, row_identity)) {
    return "its plan has the rows in another order";
  }
  return "";
}

/// Empty unless the history needs it, since it takes a hash of every row.
std::string sweep_description(const OutputPlace& place, const Results& results) {
  if (place.json || !place.history) return "";
  std::string text = description_of(results.environment, results.settings);
  for (const Row& row : results.rows) text += digest(row_identity(row));
  return text;
}

bool is_finding(const Row& row) { return row.status == Status::ok || is_broken(row.status); }

}  // namespace

ResultStore::ResultStore(const OutputPlace& place, bool retry, Results& results, Console& console)
    : checkpoint_(place, sweep_description(place, results), console),
      results_(results),
      console_(console) {
  if (is_resumed()) {
    take_over(retry);
  } else if (checkpoint_.needs_backup() && checkpoint_.file()->holds_only_a_plan()) {
    checkpoint_.set_needs_backup(false);
  }
}

void ResultStore::take_over(bool retry) {
  const std::string name = checkpoint_.file()->path().string();
  Results earlier = without_secrets(checkpoint_.file()->load());
  checkpoint_.require_same(conditions_of(earlier.environment, earlier.settings),
                           conditions_of(results_.environment, results_.settings));
  if (const std::string why = difference_in_plan(earlier, results_); !why.empty()) {
    throw Error("cannot resume {}: {}", name, why);
  }
  // What is left to differ is set anew for each job.
  for (const std::string& change :
       changes_between(earlier.environment.variables, results_.environment.variables)) {
    console_.note(fmt::format("warning: resuming {}, though {}", name, change));
  }
  for (std::size_t first = 0, end = 0; first < earlier.rows.size(); first = end) {
    const std::string identity = case_identity(earlier.rows[first]);
    while (++end < earlier.rows.size() && case_identity(earlier.rows[end]) == identity) {
    }
    take_case(std::span(earlier.rows).subspan(first, end - first), first, retry);
  }
  results_.environment.ranks = std::move(earlier.environment.ranks);
  std::vector<std::string>& hosts = results_.environment.hosts;
  for (const std::string& host : earlier.environment.hosts) {
    if (std::ranges::count(hosts, host) == 0) hosts.push_back(host);
  }
  // Only a case that starts afresh takes measurements out of the file.
  checkpoint_.set_needs_backup(!retried_cases_.empty());
}

void ResultStore::take_case(std::span<Row> earlier, std::size_t first_row, bool retry) {
  const std::span<Row> fresh = std::span(results_.rows).subspan(first_row, earlier.size());
  const bool has_samples =
      std::ranges::any_of(earlier, [](const Row& row) { return !row.launches.empty(); });
  bool starts_afresh = false;
  for (std::size_t i = 0; i < earlier.size(); ++i) {
    // Beside samples, only an edit makes a row `planned`. Alone, its own would pair with none.
    const Status status = earlier[i].status;
    const bool is_wanted = status == Status::planned ? has_samples : retry && is_broken(status);
    starts_afresh = starts_afresh || (is_wanted && fresh[i].status == Status::planned);
  }
  if (starts_afresh) {
    std::ranges::move(earlier, std::back_inserter(retried_cases_[first_row]));
    return;
  }
  for (std::size_t i = 0; i < earlier.size(); ++i) {
    if (earlier[i].status != Status::planned) fresh[i] = std::move(earlier[i]);
    restore_launches(fresh[i]);
  }
}

void ResultStore::swap_retried_rows() {
  for (auto& [first_row, rows] : retried_cases_)
    std::ranges::swap_ranges(rows, std::span(results_.rows).subspan(first_row));
}

void ResultStore::jobs_ended() {
  swap_retried_rows();
  retried_cases_.clear();
}

void ResultStore::begin() {
  if (checkpoint_.file() && !checkpoint_.needs_backup()) save();
}

void ResultStore::case_changed(CaseRows rows, bool is_finished) {
  if (is_finished) retried_cases_.erase(rows.first);
  if (!checkpoint_.file() || retried_cases_.contains(rows.first)) return;
  has_finding_ =
      has_finding_ || is_resumed() ||
      std::ranges::any_of(std::span(results_.rows).subspan(rows.first, rows.count), is_finding);
  unwritten_lines_ += ResultFile::journal_line(results_, rows);
}

void ResultStore::flush() {
  if (checkpoint_.needs_backup()) {
    if (has_finding_) save();
    return;
  }
  if (!unwritten_lines_.empty()) {
    checkpoint_.file()->append_to_journal(std::exchange(unwritten_lines_, {}));
    is_saved_ = false;
  }
  if (checkpoint_.file() && !is_saved_ && std::chrono::steady_clock::now() >= next_save_) save();
}

void ResultStore::finish() {
  checkpoint_.write_to_stream([&](std::ostream& out) { write_results(out, results_); });
  if (!checkpoint_.file()) return;
  // Rows may also have failed in the plan, before any launch.
  const bool has_news = has_finding_ || (!is_resumed() && results_.complete &&
                                         std::ranges::any_of(results_.rows, is_finding));
  if (!checkpoint_.needs_backup() || has_news) return save();
  console_.note(fmt::format("{} is left as it was, since nothing was measured",
                            checkpoint_.file()->path().string()));
}

void ResultStore::save() {
  const fs::path& path = checkpoint_.file()->path();
  checkpoint_.prepare_to_write();
  const auto start = std::chrono::steady_clock::now();
  swap_retried_rows();
  try {
    save_results(path, results_);
  } catch (...) {
    swap_retried_rows();
    throw;
  }
  swap_retried_rows();
  checkpoint_.file()->clear_journal();
  unwritten_lines_.clear();
  is_saved_ = true;
  const auto end = std::chrono::steady_clock::now();
  // A small file keeps pace even where the disk is slow to sync.
  const bool is_small = fs::file_size(path) < 1'000'000;
  next_save_ = end + std::chrono::milliseconds(400) + (is_small ? 0 : 10) * (end - start);
}

}  // namespace ranksweep
