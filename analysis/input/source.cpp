#include "analysis/input/source.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/files.hpp"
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

/// Undoes what terminals, launchers and build tools do to the lines of a log.
class LineCleaner {
 public:
  /// `head` is the start of the log, which shows whether it is wrapped.
  LineCleaner(std::string_view head, std::function<void(const Line&)> take)
      : take_(std::move(take)), width_(wrap_width(head)) {}

  void add(const Line& line) {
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

  /// Hands on the last line.
  void flush() {
    hand_on({held_text_, held_.number, held_.ended});
    held_text_.clear();
  }

 private:
  void hand_on(Line line) {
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

  std::function<void(const Line&)> take_;
  /// 0 unless the log is wrapped.
  std::size_t width_;
  /// Of a wrapped log: the line that the next may continue.
  std::string held_text_;
  Line held_{};
  bool is_held_full_ = false;
};

}  // namespace

Source::Source(std::istream& in, std::string name, std::uintmax_t size)
    : in_(in), name_(std::move(name)), size_(size) {
  read_block();
  buffer_.erase(0, buffer_.size() - without_byte_order_mark(buffer_).size());
}

bool Source::read_block() {
  constexpr std::size_t block_size = 1 << 18;
  if (in_.eof()) return false;
  const std::size_t kept = buffer_.size();
  buffer_.resize(kept + block_size);
  const auto count = static_cast<std::size_t>(in_.read(&buffer_[kept], block_size).gcount());
  if (in_.bad()) throw_file_error("read", name_);
  buffer_.resize(kept + count);
  bytes_read_ += count;
  blank_bytes_ = trim(std::string_view(buffer_).substr(kept)).empty() ? blank_bytes_ + count : 0;
  if (blank_bytes_ > max_line_bytes) {
    throw Error("{} has too many blank lines in a row: the limit is {}", name_,
                format_size(max_line_bytes));
  }
  return count > 0;
}

void Source::require_size(std::uintmax_t limit) const {
  if (std::max(size_, bytes_read_) <= limit) return;
  throw Error("{} is too large: the limit for a file of its kind is {}", name_,
              format_size(static_cast<std::int64_t>(limit)));
}

bool Source::extend_head(std::uintmax_t limit) {
  const std::size_t before = buffer_.size();
  while (bytes_read_ <= limit && read_block()) {
  }
  return buffer_.size() > before;
}

Source::int_type Source::underflow() {
  // The first call hands over the head.
  if (eback() != nullptr) buffer_.clear();
  if (buffer_.empty()) read_block();
  setg(buffer_.data(), buffer_.data(), buffer_.data() + buffer_.size());
  return buffer_.empty() ? traits_type::eof() : traits_type::to_int_type(buffer_.front());
}

void Source::for_each_line(const std::function<void(const Line&)>& take) {
  LineCleaner cleaner(head(), take);
  std::size_t number = 1;
  for (bool more = true; more;) {
    require_size(max_log_bytes);
    more = read_block();
    std::string_view rest = buffer_;
    while (!rest.empty()) {
      // A lone carriage return ends a line too, as after a progress bar.
      const auto* const end =
          std::find_if(rest.begin(), rest.end(), [](char c) { return c == '\n' || c == '\r'; });
      const bool ended = end != rest.end();
      if (!ended && more) break;
      cleaner.add({{rest.begin(), end}, number, ended});
      number += ended && *end == '\n' ? 1 : 0;
      rest = {ended ? end + 1 : end, rest.end()};
    }
    if (rest.size() > max_line_bytes) {
      throw Error("{}:{}: the line is too long for a log: the limit is {}", name_, number,
                  format_size(max_line_bytes));
    }
    buffer_.erase(0, buffer_.size() - rest.size());
  }
  cleaner.flush();
}

Words words_of(std::string_view text) {
  // No table is this wide, and a line of noise should not fill the memory.
  constexpr std::size_t most_words = 64;
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  Words words;
  words.reserve(16);
  for (const auto* at = text.begin(); words.size() < most_words;) {
    const auto* const start = std::find_if_not(at, text.end(), is_blank);
    if (start == text.end()) break;
    at = std::find_if(start, text.end(), is_blank);
    words.emplace_back(start, at);
  }
  return words;
}

std::string_view text_after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return at == std::string_view::npos ? "" : trim(text.substr(at + marker.size()));
}

std::string_view word_after(std::string_view text, std::string_view marker) {
  const std::string_view rest = text_after(text, marker);
  return rest.substr(0, rest.find_first_of(" \t"));
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool can_be_host(std::string_view name) {
  return !name.empty() && name.size() < 256 && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  });
}

}  // namespace ranksweep
