#pragma once

#include <cstdint>
#include <functional>
#include <istream>
#include <string>
#include <string_view>
#include <vector>

namespace ranksweep {

constexpr std::uintmax_t max_log_bytes = 16ULL << 30;
constexpr std::uintmax_t max_line_bytes = 16ULL << 20;

struct Line {
  std::string_view text;
  std::size_t number;
  /// False where the file stops in mid-line, so that the last word may be cut.
  bool ended;
};

/// A file that is read once, front to back, so that it may be a pipe and larger than the memory.
/// Its text is taken either line by line, or as a stream buffer.
class Source final : public std::streambuf {
 public:
  Source(std::istream& in, std::string name, std::uintmax_t size);

  /// The first block, without a byte-order mark.
  std::string_view head() const { return buffer_; }
  /// Extends the head to the whole file, or to just over `limit` bytes. Returns whether it grew.
  bool extend_head(std::uintmax_t limit);
  /// Calls `take` for each line that is not blank, unwrapped and without colours or the prefixes
  /// of mpirun and BuildKit.
  void for_each_line(const std::function<void(const Line&)>& take);

  /// Throws when the file is known to be larger.
  void require_size(std::uintmax_t limit) const;

 private:
  int_type underflow() override;
  bool read_block();

  std::istream& in_;
  std::string name_;
  std::uintmax_t size_;
  std::uintmax_t bytes_read_ = 0;
  /// Of the last blocks, as far as they held nothing else.
  std::uintmax_t blank_bytes_ = 0;
  std::string buffer_;
};

using Words = std::vector<std::string_view>;

Words words_of(std::string_view text);
/// What follows `marker`, trimmed; empty when it does not occur.
std::string_view text_after(std::string_view text, std::string_view marker);
/// The first word of that.
std::string_view word_after(std::string_view text, std::string_view marker);
bool contains(std::string_view text, std::string_view part);
bool can_be_host(std::string_view name);

}  // namespace ranksweep
