#include "analysis/input/json_input.hpp"

#include <algorithm>

#include "analysis/input/log_table.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/results_file.hpp"

namespace ranksweep {
namespace {

/// JSON that is not ours is held as a whole tree, which takes many times the room of its text.
constexpr std::uintmax_t max_other_json_bytes = 64ULL << 20;

/// Hands a source to the parser a block at a time.
class SourceBlocks : public std::streambuf {
 public:
  explicit SourceBlocks(Source& source) : source_(source) {}

 private:
  int_type underflow() override {
    block_ = source_.next_block();
    setg(block_.data(), block_.data(), block_.data() + block_.size());
    return block_.empty() ? traits_type::eof() : traits_type::to_int_type(block_.front());
  }

  Source& source_;
  std::string block_;
};

/// Python writes NaN and Infinity bare, as for a loss that diverged. As strings they are JSON, and
/// are refused only where a figure is needed.
std::string with_non_finite_quoted(std::string_view text) {
  constexpr auto words = name_list("NaN", "Infinity", "-Infinity");
  std::string quoted;
  for (bool in_string = false; !text.empty();) {
    const auto is_next = [&](std::string_view word) { return text.starts_with(word); };
    const auto* word = in_string ? words.end() : std::find_if(words.begin(), words.end(), is_next);
    if (word != words.end()) {
      quoted += fmt::format("\"{}\"", *word);
      text.remove_prefix(word->size());
      continue;
    }
    if (text[0] == '"') in_string = !in_string;
    const std::string_view step = text.substr(0, text[0] == '\\' ? 2 : 1);
    quoted += step;
    text.remove_prefix(step.size());
  }
  return quoted;
}

bool names_our_format(std::string_view text) {
  constexpr auto formats =
      name_list("ranksweep", tuning_format, diagnosis_format, comparison_format);
  return contains(text, "\"format\"") && std::ranges::any_of(formats, [&](auto format) {
           return contains(text, fmt::format("\"{}\"", format));
         });
}

bool is_from_rccl_tests(std::string_view head) {
  return contains(head, "\"inPlace\"") && contains(head, "\"algBw\"");
}

/// The first release kept this count only in the message, as "N wrong elements".
void recover_wrong_count(Row& row) {
  const std::size_t end = row.message.find(" wrong element");
  if (row.status != Status::wrong || row.wrong_elements || end == std::string::npos) return;
  const std::string_view before(row.message.data(), end);
  const auto count = parse_integer(before.substr(before.find_last_not_of("0123456789") + 1));
  if (count) row.wrong_elements = static_cast<std::uint64_t>(*count);
}

Input read_result_file(Source& source, const std::string& name) {
  SourceBlocks blocks(source);
  Input input{read_results(blocks, name)};
  std::ranges::for_each(input.results.rows, recover_wrong_count);
  return input;
}

}  // namespace

bool starts_as_json(std::string_view head) {
  head = trim(head);
  if (head.starts_with('['))
    return trim(head.substr(1)).starts_with('{') && is_from_rccl_tests(head);
  // A log may open with another program's object, but then that is closed and more lines follow.
  const std::string_view first = head.substr(0, head.find_first_of("\r\n"));
  const auto count = [&](char c) { return std::count(first.begin(), first.end(), c); };
  return head.starts_with('{') &&
         (first == head || count('{') > count('}') || is_from_rccl_tests(first));
}

std::optional<Input> read_json(Source& source, LogImport& log) {
  const std::string& name = log.name();
  // A tool that sorts the keys moves the format behind the list of ranks.
  if (!names_our_format(source.head())) source.extend_head(max_other_json_bytes);
  if (names_our_format(source.head())) return read_result_file(source, name);

  source.require_size(max_other_json_bytes);
  const std::string text = with_non_finite_quoted(source.head());
  if (is_from_rccl_tests(text)) {
    read_rccl_json(text, log);
    return std::nullopt;
  }
  Json document;
  try {
    document = parse_json(text);
  } catch (const Error& error) {
    throw Error("{}: {}", name, error.what());
  }
  if (document.contains("results") && document.contains("config")) {
    read_nccl_json(document, log);
    return std::nullopt;
  }
  if (document.contains("tokens_per_sec") || document.contains("avg_time_ms"))
    return read_timing_json(document, name, log.hints());
  // Release 0.2 wrote comparisons without a format.
  if (document.contains("geomean_pct_change"))
    throw Error("{}: {}", name, why_no_result_file(comparison_format));
  throw Error(
      "{} is JSON, but neither a result file, nor from nccl-tests, nor an object with "
      "tokens_per_sec or avg_time_ms. Other tools' formats are not read",
      name);
}

std::optional<double> json_figure(const Json& object, const char* name) {
  const auto field = object.find(name);
  if (field == object.end() || field->is_null()) return std::nullopt;
  const auto number = parse_real(field->is_string() ? field->get<std::string>() : dump(*field));
  if (!number || *number < 0 || *number > longest_time_us / 1e3) {
    throw Error("'{}' must be a number from 0 to {:g}, and is {:.40}", name, longest_time_us / 1e3,
                printable(dump(*field)));
  }
  return number;
}

}  // namespace ranksweep
