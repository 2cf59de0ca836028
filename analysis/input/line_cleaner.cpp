#include "analysis/input/line_cleaner.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace ranksweep {
namespace {

constexpr std::string_view no_break_space = "\xc2\xa0";
constexpr std::string_view digits = "0123456789";

/// The width of the longest line, if the two halves of nccl-tests' heading are on two lines.
std::size_t wrap_width(std::string_view head) {
  std::size_t width = 0;
  std::string joined;
  for (std::size_t start = 0, end = 0; start < head.size(); start = end + 1) {
    end = std::min(head.find_first_of("\r\n", start), head.size());
    const std::string_view line = head.substr(start, end - start);
    if (contains(text_after(line, "out-of-place"), "in-place")) return 0;
    width = std::max(width, line.size());
    joined += line;
  }
  return text_after(joined, "out-of-place").starts_with("in-place") ? width : 0;
}

void erase_colours(std::string& text) {
  for (std::size_t at = 0; (at = text.find("\x1b[", at)) != std::string::npos;)
    text.erase(at, std::min(text.find_first_not_of("0123456789;?", at + 2), text.size()) + 1 - at);
}

/// mpirun tags each piece of output, so "[1,0]<stdout>:" also stands in the middle of a row.
std::string without_tags(std::string_view text) {
  constexpr std::size_t tag_end_size = std::string_view("]<stdout>:").size();
  std::string kept;
  for (std::size_t end = 0; (end = text.find("]<std")) != std::string_view::npos;) {
    kept += text.substr(0, std::min(text.rfind('[', end), end));
    text.remove_prefix(std::min(end + tag_end_size, text.size()));
  }
  return kept += text;
}

/// BuildKit starts each line with its step and the time: "#12 1.234 ".
std::string_view without_build_step(std::string_view text) {
  const std::size_t space = text.find_first_not_of(digits, 1);
  if (!text.starts_with('#') || space < 2 || space == std::string_view::npos || text[space] != ' ')
    return text;
  const std::size_t end = std::min(text.find(' ', space + 1), text.size());
  return parse_real(text.substr(space, end - space)) ? text.substr(end) : text;
}

}  // namespace

LineCleaner::LineCleaner(std::string_view head, std::function<void(const Line&)> take)
    : take_(std::move(take)), width_(wrap_width(head)) {}

void LineCleaner::add(const Line& line) {
  if (width_ == 0) return hand_on(line);
  if (line.text.empty()) return;
  const bool is_comment = line.text == "#" || contains(line.text, "# ");
  // An editor breaks at spaces, or drops those at the end. The rest of a row finds its start
  // anyway.
  const bool is_open = contains(held_text_, " type ") || contains(held_text_, "nThread ") ||
                       contains(held_text_, " Rank ");
  const bool starts_afresh =
      is_comment || contains(line.text, "(B)") || contains(line.text, "Rank ");
  if (starts_afresh || !(is_held_full_ || is_open)) {
    flush();
    held_.number = line.number;
  } else if (!is_held_full_) {
    held_text_ += ' ';
  }
  held_text_ += line.text;
  held_.ended = line.ended;
  is_held_full_ = line.text.size() == width_;
}

void LineCleaner::flush() {
  hand_on({held_text_, held_.number, held_.ended});
  held_text_.clear();
}

void LineCleaner::hand_on(Line line) {
  std::string changed;
  if (contains(line.text, "\x1b") || contains(line.text, no_break_space) ||
      contains(line.text, "]<std")) {
    // A log that was pasted from a web page or a chat has no-break spaces.
    changed = without_tags(replace_all(line.text, no_break_space, " "));
    erase_colours(changed);
    line.text = changed;
  }
  line.text = trim(without_build_step(trim(line.text)));
  if (!line.text.empty()) take_(line);
}

}  // namespace ranksweep
