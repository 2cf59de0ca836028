#include "analysis/input/json_input.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include "analysis/input/log_table.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/results_file.hpp"

namespace ranksweep {
namespace {

/// For JSON that does not say at its start that it is a result file, and so is read whole.
constexpr std::uintmax_t max_unannounced_bytes = 1ULL << 30;
/// Other JSON is held as a whole tree, which takes many times the room of its text.
constexpr std::uintmax_t max_other_json_bytes = 64ULL << 20;
constexpr std::size_t max_json_depth = 32;
/// An object that keeps its order finds a field by walking through all of them.
constexpr std::size_t max_json_fields = 10'000;

/// Refuses, in one pass, the shapes that would cost the parser too much. Syntax is left to it.
class ShapeLimits {
 public:
  explicit ShapeLimits(std::string name) : name_(std::move(name)) {}

  void require_of_next(std::string_view text) {
    for (const char c : text) {
      if (c == '\n') ++line_;
      if (std::exchange(is_escaped_, false)) continue;
      if (c == '"') in_string_ = !in_string_;
      if (in_string_) {
        is_escaped_ = c == '\\';
      } else if (c == '{' || c == '[') {
        if (fields_.size() > max_json_depth) {
          throw Error("{}:{}: nested too deeply: the limit is {} levels", name_, line_,
                      max_json_depth);
        }
        fields_.push_back(0);
      } else if ((c == '}' || c == ']') && fields_.size() > 1) {
        fields_.pop_back();
      } else if (c == ':' && ++fields_.back() > max_json_fields) {
        throw Error("{}:{}: an object has more than {} fields", name_, line_, max_json_fields);
      }
    }
  }

 private:
  std::string name_;
  std::vector<std::size_t> fields_{0};
  std::size_t line_ = 1;
  bool in_string_ = false;
  bool is_escaped_ = false;
};

/// Hands a source to the parser a block at a time.
class CheckedBlocks : public std::streambuf {
 public:
  CheckedBlocks(Source& source, const std::string& name) : source_(source), limits_(name) {}

 private:
  int_type underflow() override {
    block_ = source_.next_block();
    limits_.require_of_next(block_);
    setg(block_.data(), block_.data(), block_.data() + block_.size());
    return block_.empty() ? traits_type::eof() : traits_type::to_int_type(block_.front());
  }

  Source& source_;
  ShapeLimits limits_;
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
  return contains(text, "\"ranksweep\"") && contains(text, "\"format\"");
}

/// The first release kept this count only in the message, as "N wrong elements".
void recover_wrong_count(Row& row) {
  const std::size_t end = row.message.find(" wrong element");
  if (row.status != Status::wrong || row.wrong_elements || end == std::string::npos) return;
  const std::string_view before(row.message.data(), end);
  const auto count = parse_integer(before.substr(before.find_last_not_of("0123456789") + 1));
  if (count) row.wrong_elements = static_cast<std::uint64_t>(*count);
}

Input read_result_file(std::streambuf& text, const std::string& name) try {
  std::istream in(&text);
  Input input{read_results(in, name)};
  std::ranges::for_each(input.results.rows, recover_wrong_count);
  return input;
} catch (const Error& error) {
  throw Error("{}", plain_json_error(error.what()));
}

}  // namespace

std::optional<Input> read_json(Source& source, LogImport& log) {
  const std::string& name = log.name();
  // No limit on its size: whatever a run wrote must open.
  if (names_our_format(source.head())) {
    CheckedBlocks blocks(source, name);
    return read_result_file(blocks, name);
  }
  std::string text = source.whole(max_unannounced_bytes);
  ShapeLimits(name).require_of_next(text);
  if (names_our_format(text)) {
    std::stringbuf whole(std::move(text));
    return read_result_file(whole, name);
  }
  source.require_size(max_other_json_bytes);
  try {
    const Json document = Json::parse(with_non_finite_quoted(text));
    if (document.contains("results") && document.contains("config")) {
      read_nccl_json(document, log);
      return std::nullopt;
    }
    if (document.contains("tokens_per_sec") || document.contains("avg_time_ms")) {
      return read_timing_json(document, name, log.hints());
    }
  } catch (const Json::exception& error) {
    throw Error("{}: {}", name, plain_json_error(error.what()));
  }
  throw Error(
      "{} is JSON, but neither a result file, nor from nccl-tests, nor an object with "
      "tokens_per_sec or avg_time_ms. Other tools' formats are not read",
      name);
}

std::string plain_json_error(std::string_view what) {
  std::string text(what.substr(0, what.find("; last read")));
  const std::size_t code = text.find("[json.exception.");
  if (code != std::string::npos) text.erase(code, text.find("] ", code) + 2 - code);
  return printable(text);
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
