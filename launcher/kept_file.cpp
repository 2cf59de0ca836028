#include "launcher/kept_file.hpp"

#include "core/errors.hpp"
#include "launcher/sweep/result_store.hpp"

namespace ranksweep {

KeptFile::KeptFile(const std::optional<fs::path>& path, bool resumes, Console& console)
    : console_(console) {
  if (resumes && (!path || is_stream(*path)))
    throw Error("--resume needs the --json FILE to go on with");
  if (!path) return;
  if (is_stream(*path)) {
    stream_ = path;
    return;
  }
  file_.emplace(*path);
  has_earlier_run_ = resumes && fs::exists(*path) && !fs::is_empty(*path);
  if (resumes && !has_earlier_run_) console.note("there is nothing to resume; starting afresh");
  spares_earlier_file_ = !has_earlier_run_ && file_->is_worth_keeping();
}

void KeptFile::require_same(const TextByName& earlier, const TextByName& now) const {
  if (const auto changes = changes_between(earlier, now); !changes.empty())
    throw Error("cannot resume {}: {}", file_->path().string(), join(changes, "; "));
}

void KeptFile::save(const Writer& write, bool is_last) {
  if (stream_ && is_last) write_output(*stream_, write);
  if (!file_) return;
  if (std::exchange(spares_earlier_file_, false)) {
    console_.note(file_->keep_aside());
    file_->clear_journal();
  }
  replace_file(file_->path(), write);
}

}  // namespace ranksweep
