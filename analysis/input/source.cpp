#include "analysis/input/source.hpp"

#include <algorithm>
#include <utility>

#include "analysis/input/line_cleaner.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

}  // namespace

Source::Source(std::istream& in, std::string name, std::uintmax_t size)
    : in_(in), name_(std::move(name)), size_(size) {
  read_block();
  if (buffer_.starts_with(byte_order_mark)) buffer_.erase(0, byte_order_mark.size());
}

bool Source::read_block() {
  constexpr std::size_t block_size = 1 << 18;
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

void Source::extend_head(std::uintmax_t limit) {
  while (bytes_read_ <= limit && read_block()) {
  }
}

std::string Source::next_block() {
  if (buffer_.empty()) read_block();
  return std::exchange(buffer_, {});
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

}  // namespace ranksweep
