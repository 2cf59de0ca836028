#include "launcher/jobs/job_output.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "launcher/jobs/blame.hpp"

namespace ranksweep {
namespace {

constexpr std::size_t quoted_lines = 12;

std::string first_lines(std::vector<std::string> lines) {
  lines.resize(std::min(lines.size(), quoted_lines));
  return join(lines, "\n");
}

}  // namespace

JobOutput::JobOutput(const JobSpec& spec, const JobOptions& options, const SecretValues& secrets,
                     Console& console)
    : spec_(spec),
      options_(options),
      secrets_(secrets),
      console_(console),
      ranks_(static_cast<std::size_t>(spec.world_size)) {}

void JobOutput::show(const std::string& tag, const std::string& line) {
  if (spec_.prints_directly) return console_.results(secrets_.hide_in(line) + '\n');
  console_.note(fmt::format("[{}] {}", tag, secrets_.hide_in(line)));
}

void JobOutput::add(int rank, const std::string& bytes, bool is_quotable) {
  auto& [last_bytes, unfinished_line] = ranks_[static_cast<std::size_t>(rank)];
  if (is_quotable) {
    last_bytes += bytes;
    last_bytes.erase(0, last_bytes.size() - std::min(last_bytes.size(), quoted_bytes));
  }
  if (!spec_.shows_output) return;
  unfinished_line += bytes;
  for (const std::string& line : take_lines(unfinished_line))
    show(fmt::format("rank {}", rank), line);
}

void JobOutput::add_from_mpirun(const std::string& text) {
  if (text.empty()) return;
  constexpr std::size_t most_kept = 1 << 20;
  if (from_mpirun_.size() < most_kept) from_mpirun_ += text;
  if (!options_.verbose && !spec_.prints_directly) return;
  std::string lines = text.ends_with('\n') ? text : text + '\n';
  for (const std::string& line : take_lines(lines))
    show(std::string(name_of(options_.launcher)), line);
}

void JobOutput::show_unfinished_lines() {
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    const std::string line = std::exchange(ranks_[rank].unfinished_line, {});
    if (!line.empty()) show(fmt::format("rank {}", rank), line);
  }
}

std::optional<int> JobOutput::talkative_rank() const {
  const auto found =
      std::ranges::find_if(ranks_, [](const Stream& stream) { return !stream.last_bytes.empty(); });
  if (found == ranks_.end()) return std::nullopt;
  return static_cast<int>(found - ranks_.begin());
}

std::string JobOutput::start_errors() const {
  std::set<std::string> errors;
  const auto look_in = [&](const std::string& text) {
    for (std::string& line : split(text, '\n')) {
      if (line.starts_with(start_error_prefix)) errors.insert(std::move(line));
    }
  };
  look_in(from_mpirun_);
  for (const Stream& stream : ranks_) look_in(stream.last_bytes);
  return first_lines({errors.begin(), errors.end()});
}

std::string JobOutput::quote_mpirun() const {
  // Where ranks say why they could not start, mpirun only adds that they did not.
  if (const std::string errors = start_errors(); !errors.empty()) return "\n" + errors;
  // From its start: the cause comes first there, and pages of advice follow.
  std::vector<std::string> lines = split(from_mpirun_, '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.find_first_not_of('-') == std::string::npos;
  });
  return lines.empty() ? "" : "\n" + first_lines(std::move(lines));
}

std::string JobOutput::quote_rank(int rank) const {
  // All of it has been shown then.
  if (spec_.prints_directly) return "";
  const std::string& bytes = ranks_[static_cast<std::size_t>(rank)].last_bytes;
  // `quote_mpirun` has a start error.
  const std::string text =
      last_lines(bytes.substr(0, bytes.find(start_error_prefix)), quoted_lines);
  return text.empty() ? "" : fmt::format("\nthe last output of rank {}:\n{}", rank, text);
}

}  // namespace ranksweep
