// Tells the kinds of JSON input apart, and reads that of timing scripts.
#include <algorithm>

#include "analysis/input/readers.hpp"
#include "analysis/text.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

struct TimingField {
  const char* name;
  Metrics Row::*values;
  const char* ours;
  double scale;
};

/// Where a file has two fields for one value, the earlier counts.
constexpr std::array<TimingField, 5> timing_fields{
    {{"avg_time_ms", &Row::latency_us, "mean", 1e3},
     {"tokens_per_sec", &Row::metrics, metric::tokens.name, 1},
     {"throughput_tokens_per_sec", &Row::metrics, metric::tokens.name, 1},
     {"peak_memory_mb", &Row::metrics, metric::peak_memory.name, 0x1p20},
     {"memory_allocated_gb", &Row::metrics, metric::peak_memory.name, 0x1p30}}};

/// Reads the one flat object that a PyTorch timing script writes.
Input read_timing_json(const Json& document, const std::string& name, const LogHints& hints) try {
  // The file does not say what ran, so any two of them are the same row.
  Row row{{.benchmark = "script",
           .variant = {"default"},
           .backend = "unknown",
           .world_size = hints.world_size.value_or(1)},
          {Status::ok}};
  for (const TimingField& field : timing_fields) {
    if (const auto value = json_number(document, field.name)) {
      (row.*field.values).try_emplace(field.ours, *value * field.scale);
    }
  }
  if (row.latency_us.empty() && row.metrics.empty()) throw Error("all of its figures are null");

  // Text, flags and whole numbers describe the run, so a comparison should show their changes.
  Results results{.complete = true, .rows = {row}};
  for (const auto& item : document.items()) {
    const Json& value = item.value();
    const auto is_item = [&](const TimingField& field) { return item.key() == field.name; };
    if (value.is_structured() || value.is_number_float() || value.is_null() ||
        std::any_of(timing_fields.begin(), timing_fields.end(), is_item)) {
      continue;
    }
    results.settings[item.key()] = value.is_string() ? value.get<std::string>() : dump(value);
  }
  results.settings["source"] = "timing script";
  return {results};
} catch (const Error& error) {
  throw Error("{}: {}", name, error.what());
}

/// JSON that is not ours is held as a whole tree, which takes many times the room of its text.
constexpr std::uintmax_t max_other_json_bytes = 64ULL << 20;

/// Whether it is an entry of rccl-tests, or a list of them.
bool is_from_rccl_tests(const Json& json) {
  const Json& entry = json.is_array() && !json.empty() ? json.front() : json;
  return entry.contains("inPlace") && entry.contains("algBw");
}

/// The first release kept this count only in the message, as "N wrong elements".
void recover_wrong_count(Row& row) {
  const std::size_t end = row.message.find(" wrong element");
  if (row.status != Status::wrong || row.wrong_elements || end == std::string::npos) return;
  const std::string_view before(row.message.data(), end);
  const auto count = parse_integer(before.substr(before.find_last_not_of("0123456789") + 1));
  if (count) row.wrong_elements = static_cast<std::uint64_t>(*count);
}

AnyInput read_our_file(Source& source, const std::string& name) {
  JsonFile file = read_json_file(source, name);
  if (file.format != FileFormat::results) return file;
  std::ranges::for_each(file.rows, recover_wrong_count);
  return Input{results_from(std::move(file))};
}

}  // namespace

bool starts_as_json(std::string_view head) {
  head = trim(head);
  if (head.starts_with('[')) return is_from_rccl_tests(parse_json_start(head).value);
  if (!head.starts_with('{')) return false;
  // A log may open with another program's object, but then that is closed and more lines follow.
  const std::string_view line = head.substr(0, head.find_first_of("\r\n"));
  const JsonStart start = parse_json_start(line);
  return line == head || start.is_cut || format_of(start.value) || is_from_rccl_tests(start.value);
}

std::optional<AnyInput> read_json(Source& source, LogImport& log) {
  const std::string& name = log.name();
  const Json start = parse_json_start(source.head()).value;
  if (format_of(start)) return read_our_file(source, name);
  // A tool that sorts the keys moves the format behind the list of ranks.
  if (source.extend_head(max_other_json_bytes) && format_of(parse_json_start(source.head()).value))
    return read_our_file(source, name);

  source.require_size(max_other_json_bytes);
  if (is_from_rccl_tests(start)) {
    read_rccl_json(source.head(), log);
    return std::nullopt;
  }
  Json document;
  try {
    document = parse_json(source.head());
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
    throw Error("{}: {}", name, why_wrong_format(FileFormat::comparison, FileFormat::results));
  throw Error(
      "{} is JSON, but neither a result file, nor from nccl-tests, nor an object with "
      "tokens_per_sec or avg_time_ms. Other tools' formats are not read",
      name);
}

std::optional<double> json_number(const Json& object, const char* name) {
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
