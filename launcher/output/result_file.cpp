#include "launcher/output/result_file.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/results_file.hpp"

namespace ranksweep {
namespace {

struct IndexedRow {
  std::size_t index = 0;
  Row row;
};

RANKSWEEP_JSON_FIELDS(IndexedRow, index, row)

fs::path journal_beside(const fs::path& file) { return file.string() + ".journal"; }

void copy_durably(const fs::path& from, const fs::path& to) {
  std::error_code error;
  if (!fs::copy_file(from, to, error)) {
    const std::string reason = error.message();
    if (error != std::errc::file_exists) fs::remove(to, error);
    throw Error("cannot keep {} as {}: {}", from.string(), to.string(), reason);
  }
  append_to_file(to, "", Durability::synced);
  fs::last_write_time(to, fs::last_write_time(from), error);
}

}  // namespace

ResultFile::ResultFile(fs::path path)
    : path_(std::move(path)), journal_(journal_beside(behind_links(path_))) {
  do {
    append_to_file(journal_, "", Durability::buffered);
    if (lock_.emplace(journal_).is_refused()) {
      throw Error("another sweep is writing {}; give this one a --json of its own", path_.string());
    }
    // A sweep that ended just now may have removed the journal that was locked.
  } while (!lock_->is_on(journal_));
  std::error_code ignored;
  if (fs::exists(path_)) fs::permissions(journal_, fs::status(path_).permissions(), ignored);
}

ResultFile::~ResultFile() {
  std::error_code ignored;
  if (!has_journal()) fs::remove(journal_, ignored);
}

bool ResultFile::has_journal() const {
  std::error_code absent;
  return !fs::is_empty(journal_, absent) && !absent;
}

Results ResultFile::load() const {
  Results results = load_results(path_);
  for (const std::string& line : LineFollower(journal_).new_lines()) {
    std::vector<IndexedRow> rows;
    try {
      Json::parse(line).at("rows").get_to(rows);
    } catch (const std::exception&) {
      // A power cut can leave a line half written; its rows run again.
      continue;
    }
    for (auto& [index, row] : rows) {
      const bool fits =
          index < results.rows.size() && row_identity(row) == row_identity(results.rows[index]);
      if (fits) results.rows[index] = std::move(row);
    }
  }
  return results;
}

bool ResultFile::has_content() const {
  return has_journal() || (fs::exists(path_) && !fs::is_empty(path_));
}

bool ResultFile::holds_only_a_plan() const try {
  const auto is_unmeasured = [](const Row& row) {
    return (row.status == Status::planned || row.status == Status::skipped) && row.launches.empty();
  };
  return !has_journal() && std::ranges::all_of(load_results(path_).rows, is_unmeasured);
} catch (const Error&) {
  return false;
}

std::string ResultFile::back_up() const {
  for (int number = 1;; ++number) {
    const fs::path kept = fmt::format("{}.{}", path_.string(), number);
    if (fs::exists(fs::symlink_status(kept)) || fs::exists(journal_beside(kept))) continue;
    if (has_journal()) copy_durably(journal_, journal_beside(kept));
    const bool has_file = fs::exists(path_);
    if (has_file) copy_durably(path_, kept);
    return fmt::format("what {} held is kept as {}", path_.string(),
                       (has_file ? kept : journal_beside(kept)).string());
  }
}

std::string ResultFile::journal_line(const Results& results, CaseRows rows) {
  Json line;
  for (std::size_t index = rows.first; index < rows.end(); ++index)
    line["rows"].push_back(IndexedRow{index, results.rows[index]});
  return dump(line) + '\n';
}

void ResultFile::append_to_journal(std::string_view lines) const {
  append_to_file(journal_, lines, Durability::synced);
}

void ResultFile::clear_journal() const {
  if (has_journal()) fs::resize_file(journal_, 0);
}

}  // namespace ranksweep
