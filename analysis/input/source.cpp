#include "analysis/input/source.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// mpirun tags each piece of output, so "[1,0]<stdout>:" also stands in the middle of a row.
std::string_view without_tags(std::string_view text, std::string& storage) {
  constexpr std::size_t tag_end_size = std::string_view("]<stdout>:").size();
  std::size_t end = text.find("]<std");
  if (end == std::string_view::npos) return text;
  storage.clear();
  for (; end != std::string_view::npos; end = text.find("]<std")) {
    storage += text.substr(0, std::min(text.rfind('[', end), end));
    text.remove_prefix(std::min(end + tag_end_size, text.size()));
  }
  return storage += text;
}

/// A log that was pasted from a web page or a chat has no-break spaces.
std::string_view with_plain_spaces(std::string_view text, std::string& storage) {
  constexpr std::string_view no_break_space = "\xc2\xa0";
  if (!contains(text, no_break_space)) return text;
  storage.clear();
  for (std::size_t at = 0; (at = text.find(no_break_space)) != std::string_view::npos;) {
    storage.append(text.substr(0, at)) += ' ';
    text.remove_prefix(at + no_break_space.size());
  }
  return storage += text;
}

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
  return count > 0;
}

void Source::require_size(std::uintmax_t limit) const {
  if (std::max(size_, bytes_read_) <= limit) return;
  throw Error("{} is too large: the limit for a file of its kind is {}", name_,
              format_size(static_cast<std::int64_t>(limit)));
}

std::string Source::whole(std::uintmax_t limit) {
  do {
    require_size(limit);
  } while (read_block());
  return std::move(buffer_);
}

std::string Source::next_block() {
  if (buffer_.empty()) read_block();
  return std::exchange(buffer_, {});
}

void Source::for_each_line(const std::function<void(const Line&)>& take) {
  std::string respaced;
  std::string untagged;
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
      const std::string_view text = trim(with_plain_spaces({rest.begin(), end}, respaced));
      if (!text.empty()) take({without_tags(text, untagged), number, ended});
      number += ended && *end == '\n' ? 1 : 0;
      rest = {ended ? end + 1 : end, rest.end()};
    }
    if (rest.size() > max_line_bytes) {
      throw Error("{}:{}: the line is too long for a log: the limit is {}", name_, number,
                  format_size(max_line_bytes));
    }
    buffer_.erase(0, buffer_.size() - rest.size());
  }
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
