#include "analysis/input/json_input.hpp"

#include <algorithm>
#include <sstream>

#include "analysis/input/log_table.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/results_file.hpp"

namespace ranksweep {
namespace {

constexpr std::uintmax_t max_result_file_bytes = 1ULL << 30;
/// Other JSON is held as a whole tree, which takes many times the room of its text.
constexpr std::uintmax_t max_other_json_bytes = 64ULL << 20;
constexpr std::size_t max_json_depth = 32;
/// An object that keeps its order finds a field by walking through all of them.
constexpr std::size_t max_json_fields = 10'000;

/// Refuses, in one pass, the shapes that would cost the parser too much. Syntax is left to it.
void require_modest_shape(std::string_view text, const std::string& name) {
  std::vector<std::size_t> fields{0};
  std::size_t line = 1;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\n') ++line;
    if (c == '"') in_string = !in_string;
    if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '{' || c == '[') {
      if (fields.size() > max_json_depth) {
        throw Error("{}:{}: nested too deeply: the limit is {} levels", name, line, max_json_depth);
      }
      fields.push_back(0);
    } else if ((c == '}' || c == ']') && fields.size() > 1) {
      fields.pop_back();
    } else if (c == ':' && ++fields.back() > max_json_fields) {
      throw Error("{}:{}: an object has more than {} fields", name, line, max_json_fields);
    }
  }
}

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

Input read_result_file(std::string text, const std::string& name) try {
  std::istringstream in(std::move(text));
  return {read_results(in, name)};
} catch (const Error& error) {
  throw Error("{}", plain_json_error(error.what()));
}

}  // namespace

Input read_json(Source& source, const std::string& name, const LogHints& hints) {
  std::string text = source.whole(max_result_file_bytes);
  require_modest_shape(text, name);
  if (contains(text, "\"ranksweep\"") && contains(text, "\"format\"")) {
    return read_result_file(std::move(text), name);
  }
  source.require_size(max_other_json_bytes);
  try {
    const Json document = Json::parse(with_non_finite_quoted(text));
    if (document.contains("results") && document.contains("config")) {
      return read_nccl_json(document, name, hints);
    }
    if (document.contains("tokens_per_sec") || document.contains("avg_time_ms")) {
      return read_timing_json(document, name, hints);
    }
  } catch (const Json::exception& error) {
    throw Error("{}: {}", name, plain_json_error(error.what()));
  }
  throw Error(
      "{} is JSON, but neither a result file, nor from nccl-tests, nor an object with "
      "tokens_per_sec or avg_time_ms",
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
