#include "launcher/sweep/result_store.hpp"

#include <unordered_set>

#include "core/errors.hpp"
#include "core/results_file.hpp"
#include "worker/journal.hpp"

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

/// Empty if `earlier` is a run of the same sweep.
std::string difference(const Results& earlier, const Results& now) {
  TextByName names = now.settings;
  names.insert(earlier.settings.begin(), earlier.settings.end());
  for (const auto& entry : names) {
    const auto value_in = [&](const Results& results) {
      const auto found = results.settings.find(entry.first);
      return found == results.settings.end() ? "unset" : found->second;
    };
    if (value_in(earlier) != value_in(now)) {
      return fmt::format("its {} is {}, and now it is {}", entry.first, value_in(earlier),
                         value_in(now));
    }
  }
  if (const Row* row = first_missing_from(now.rows, earlier.rows))
    return "its plan lacks " + describe(*row);
  if (const Row* row = first_missing_from(earlier.rows, now.rows))
    return "its plan also has " + describe(*row);
  if (!std::ranges::equal(earlier.rows, now.rows, {}, row_identity, row_identity)) {
    return "its plan has the rows in another order";
  }
  return "";
}

}  // namespace

bool ResultStore::resume() {
  if (!fs::exists(*path_)) return false;
  Results earlier = load_results(*path_);
  if (const std::string why = difference(earlier, results_); !why.empty()) {
    throw Error("cannot resume {}: {}", path_->string(), why);
  }
  for (const std::string& line : LineFollower(journal_path()).new_lines()) {
    JournalRecord record;
    try {
      record = parse_journal_record(line);
    } catch (const std::exception&) {
      // A power cut can leave a line half written; its rows run again.
      continue;
    }
    for (auto& [index, row] : record.rows) {
      const bool fits =
          index < earlier.rows.size() && row_identity(row) == row_identity(earlier.rows[index]);
      if (fits) earlier.rows[index] = std::move(row);
    }
  }
  results_.rows = std::move(earlier.rows);
  results_.environment.ranks = std::move(earlier.environment.ranks);
  return is_resumed_ = true;
}

void ResultStore::begin() {
  // First, so that no crash can leave another run's journal beside this run's file.
  if (path_ && !is_resumed_) fs::remove(journal_path());
  save();
}

void ResultStore::note_change(std::size_t row) {
  if (path_) changed_.push_back(row);
}

void ResultStore::flush() {
  if (!changed_.empty()) {
    // One line, so that the rows of a case are kept together or not at all.
    JournalRecord record;
    for (const std::size_t row : std::exchange(changed_, {}))
      record.rows.push_back({row, results_.rows[row]});
    append_to_file(journal_path(), serialize(record), Durability::synced);
    is_saved_ = false;
  }
  if (!is_saved_ && std::chrono::steady_clock::now() >= next_save_) save();
}

void ResultStore::save() {
  if (!path_) return;
  const auto start = std::chrono::steady_clock::now();
  save_results(*path_, results_);
  fs::remove(journal_path());
  changed_.clear();
  is_saved_ = true;
  const auto end = std::chrono::steady_clock::now();
  next_save_ =
      end + std::max<std::chrono::nanoseconds>(std::chrono::milliseconds(500), 10 * (end - start));
}

}  // namespace ranksweep
