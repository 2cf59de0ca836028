#include "launcher/sweep/result_store.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/errors.hpp"
#include "core/results_file.hpp"
#include "worker/messages/journal.hpp"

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

/// What must be equal for rows to belong in one file. Hosts need not: a job may get other nodes.
TextByName conditions_of(const Results& results) {
  const Environment& environment = results.environment;
  TextByName conditions = results.settings;
  for (const auto& [name, version] : environment.versions) conditions[name + " version"] = version;
  const std::set models(environment.devices.begin(), environment.devices.end());
  conditions["device"] = join({models.begin(), models.end()});
  return conditions;
}

std::vector<std::string> changes_between(const TextByName& earlier, const TextByName& now) {
  TextByName names = now;
  names.insert(earlier.begin(), earlier.end());
  std::vector<std::string> changes;
  for (const auto& entry : names) {
    const auto value_in = [&](const TextByName& values) {
      const auto found = values.find(entry.first);
      return found == values.end() ? "unset" : found->second;
    };
    if (value_in(earlier) == value_in(now)) continue;
    changes.push_back(fmt::format("its {} is {}, and now it is {}", entry.first, value_in(earlier),
                                  value_in(now)));
  }
  return changes;
}

/// Empty if `earlier` is a run of the same sweep.
std::string difference(const Results& earlier, const Results& now) {
  const auto changes = changes_between(conditions_of(earlier), conditions_of(now));
  if (!changes.empty()) return join(changes, "; ");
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

bool ResultStore::resume(Console& console) {
  if (!fs::exists(*path_)) {
    console.note("there is nothing to resume; starting afresh");
    return false;
  }
  Results earlier = load_results(*path_);
  if (const std::string why = difference(earlier, results_); !why.empty()) {
    throw Error("cannot resume {}: {}", path_->string(), why);
  }
  // No refusal, since a scheduler sets some of them anew for each job.
  for (const std::string& change :
       changes_between(earlier.environment.variables, results_.environment.variables)) {
    console.note(fmt::format("warning: resuming {}, though {}", path_->string(), change));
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
  std::vector<std::string>& hosts = results_.environment.hosts;
  for (const std::string& host : earlier.environment.hosts) {
    if (std::ranges::count(hosts, host) == 0) hosts.push_back(host);
  }
  return is_resumed_ = true;
}

void ResultStore::begin() {
  // First, so that no crash can leave another run's journal beside this run's file.
  if (path_ && !is_resumed_) fs::remove(journal_path());
  save();
}

void ResultStore::note_changes(const std::vector<std::size_t>& rows) {
  if (!path_ || rows.empty()) return;
  JournalRecord record;
  for (const std::size_t row : rows) record.rows.push_back({row, results_.rows[row]});
  unwritten_lines_ += serialize(record);
}

void ResultStore::flush() {
  if (!unwritten_lines_.empty()) {
    append_to_file(journal_path(), std::exchange(unwritten_lines_, {}), Durability::synced);
    is_saved_ = false;
  }
  if (!is_saved_ && std::chrono::steady_clock::now() >= next_save_) save();
}

void ResultStore::save() {
  if (!path_) return;
  const auto start = std::chrono::steady_clock::now();
  save_results(*path_, results_);
  fs::remove(journal_path());
  unwritten_lines_.clear();
  is_saved_ = true;
  const auto end = std::chrono::steady_clock::now();
  // A small file keeps pace even where the disk is slow to sync.
  const bool is_small = fs::file_size(*path_) < 1'000'000;
  next_save_ = end + std::chrono::milliseconds(400) + (is_small ? 0 : 10) * (end - start);
}

}  // namespace ranksweep
