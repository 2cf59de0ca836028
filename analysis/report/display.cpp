#include "analysis/report/display.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "core/process.hpp"

namespace ranksweep {
namespace {

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

/// The last space that keeps `line` within `width`. A longer word stays whole, so that a path can
/// still be copied.
std::size_t break_point(std::string_view line, std::size_t width) {
  if (line.size() <= width || width_of(line.substr(0, 4 * width + 1)) <= width) return line.size();
  const std::size_t first_word = std::min(line.find_first_not_of(' '), line.size());
  const std::size_t space = line.rfind(' ', width);
  if (space != std::string_view::npos && space > first_word) return space;
  return std::min(line.find(' ', first_word), line.size());
}

}  // namespace

std::size_t page_width() {
  std::int64_t width = parse_integer(variable("COLUMNS").value_or("")).value_or(0);
  if (winsize size{}; width <= 0 && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
    width = size.ws_col;
  }
  // A narrower page has no room for a name and a figure.
  return width <= 0 ? 100 : static_cast<std::size_t>(std::clamp<std::int64_t>(width, 40, 10'000));
}

std::vector<std::string> printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.push_back(printable(line));
  }
  return lines;
}

std::size_t width_of(std::string_view text) {
  return text.size() - std::size_t(std::count_if(text.begin(), text.end(), continues_character));
}

std::string wrapped(std::string_view text, std::size_t indent) {
  std::string page;
  for (const std::string& line : printable_lines(text)) {
    std::string_view rest = line;
    if (rest.empty()) page += '\n';
    for (std::size_t margin = indent; !rest.empty(); margin = indent + 2) {
      const std::size_t end = break_point(rest, page_width() - margin);
      page += fmt::format("{:{}}{}\n", "", margin, rest.substr(0, end));
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }
  return page;
}

std::string with_unit(const std::string& name, const std::string& unit) {
  return unit.empty() || unit.starts_with('/') ? name + unit : name + " (" + unit + ")";
}

std::string counted_names(const std::vector<std::string>& names) {
  std::map<std::string, int> counts;
  for (const std::string& name : names) ++counts[name];
  std::vector<std::string> pieces;
  pieces.reserve(counts.size());
  for (const auto& [name, count] : counts) {
    pieces.push_back(count == 1 ? name : fmt::format("{} x {}", count, name));
  }
  return join(pieces);
}

std::optional<double> figure_of(const Metrics& figures, std::string_view name) {
  const auto found = figures.find(name);
  return found == figures.end() ? std::nullopt : std::optional(found->second);
}

std::string shown_statistic(const Results& results, const Row& row) {
  const auto setting = results.settings.find("statistic");
  std::string chosen = setting == results.settings.end() ? "median" : setting->second;
  if (row.latency_us.empty() || row.latency_us.contains(chosen)) return chosen;
  return row.latency_us.contains("median") ? "median" : "mean";
}

std::optional<double> shown_latency(const Results& results, const Row& row) {
  if (row.status != Status::ok) return std::nullopt;
  return figure_of(row.latency_us, shown_statistic(results, row));
}

std::optional<Interval> interval_of(const Speedup& speedup) {
  if (!speedup.low || !speedup.high) return std::nullopt;
  return Interval{*speedup.low, *speedup.high};
}

bool is_unclear(const Speedup& speedup) {
  const auto interval = interval_of(speedup);
  return interval && interval->low <= 1 && 1 <= interval->high;
}

bool is_unchecked(const Row& row) {
  return row.status == Status::ok && row.check == Check::unchecked;
}

bool has_warning_mark(const Row& row) {
  return std::ranges::any_of(row.warnings, &Warning::calls_for_action);
}

std::string_view status_word(Status status) {
  return status == Status::planned ? "not run" : name_of(status);
}

}  // namespace ranksweep
