#include "launcher/output/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace ranksweep {

void print_labelled(const std::string& label, const std::string& text) {
  const std::size_t indent = width_of(label);
  // Scripts read one line for each label.
  const bool wraps = isatty(STDOUT_FILENO) != 0 && indent < page_width();
  const std::size_t width = wraps ? page_width() - indent : text.size();
  std::cout << label << join(pieces_of_line(text, width, width), '\n' + std::string(indent, ' '))
            << '\n';
}

Console::Console(std::string note_prefix)
    : note_prefix_(std::move(note_prefix)),
      is_terminal_(isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb") {}

void Console::results(std::string_view text) {
  erase_progress();
  std::cout << text << std::flush;
}

void Console::note(std::string_view text) {
  if (is_quiet_) return;
  erase_progress();
  // A note may quote axis values and the output of ranks, which must not command the terminal.
  std::vector<std::string> lines = printable_lines(text);
  for (std::string& line : lines) {
    // A terminal would break a line in mid-word. An indented one is a command or a log, to be
    // copied.
    const bool is_prose = is_terminal_ && !line.starts_with(' ');
    line.insert(0, note_prefix_);
    if (!is_prose) continue;
    const std::size_t width = page_width(STDERR_FILENO);
    line = join(pieces_of_line(line, width, width - 2), "\n  ");
  }
  std::cerr << join(lines, "\n") + "\n";
}

void Console::begin_stage(std::string_view name) {
  stage_ = printable(name);
  if (!is_terminal_) note(stage_);
}

void Console::progress(std::size_t done, std::size_t total, std::string_view things) {
  if (!is_terminal_) return;
  // A count that starts afresh is of another sweep.
  if (first_progress_ == Clock::time_point() || (done == 0 && has_advanced_))
    first_progress_ = Clock::now();
  std::string line = fmt::format("{}: {} of {} {}", stage_, done, total, things);
  has_advanced_ = done > 0;
  if (done > 0) {
    const auto left = std::chrono::ceil<std::chrono::seconds>((Clock::now() - first_progress_) /
                                                              done * (total - done))
                          .count();
    line += fmt::format(", about {}:{:02} left", left / 60, left % 60);
  }
  // What has scrolled off the screen cannot be erased.
  winsize screen{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &screen);
  if (std::ranges::count(preview_, '\n') < screen.ws_row) line = preview_ + line;
  if (line == shown_) return;
  erase_progress();
  // Without wrapping, so that a narrow terminal has no more lines to erase.
  std::cerr << "\x1b[?7l" + line + "\x1b[?7h";
  shown_ = std::move(line);
}

void Console::erase_progress() {
  if (shown_.empty()) return;
  const auto lines_above = std::ranges::count(std::exchange(shown_, ""), '\n');
  std::cerr << (lines_above > 0 ? fmt::format("\r\x1b[{}A\x1b[J", lines_above) : "\r\x1b[K");
}

}  // namespace ranksweep
