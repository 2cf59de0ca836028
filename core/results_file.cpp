#include "core/results_file.hpp"

#include <fstream>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/json.hpp"

namespace ranksweep {

RANKSWEEP_JSON_FIELDS(KernelCacheUse, compiled, reused, seconds)

void write_results(std::ostream& out, const Results& results) {
  Json head{{"format", "ranksweep"},
            {"version", result_format_version},
            {"complete", results.complete},
            {"environment", results.environment},
            {"settings", results.settings}};
  write_field(head, "kernel_cache", results.kernel_cache);
  out << '{';
  for (const auto& field : head.items()) {
    out << dump(field.key()) << ": " << dump(field.value()) << ",\n ";
  }
  out << "\"results\": [";
  const char* separator = "\n  ";
  for (const Row& row : results.rows) out << std::exchange(separator, ",\n  ") << dump(row);
  out << "]}\n";
}

Results read_results(std::istream& in, const std::string& name) {
  Results results;
  std::string section;
  // Kept until the head is known to be good: a bad row of a foreign file is not the news.
  std::string first_bad_row;
  const auto take_rows = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > 32) throw Error("{} is not a ranksweep result file: it is nested too deeply", name);
    if (depth == 1 && event == Json::parse_event_t::key) section = parsed.get<std::string>();
    if (depth != 2 || event != Json::parse_event_t::object_end || section != "results") return true;
    try {
      results.rows.push_back(parsed.get<Row>());
    } catch (const std::exception& error) {
      if (first_bad_row.empty()) {
        first_bad_row = fmt::format("row {}: {}", results.rows.size() + 1, error.what());
      }
    }
    return false;
  };
  try {
    const Json head = Json::parse(in, take_rows);
    if (!head.is_object() || head.value("format", Json()) != "ranksweep") {
      throw Error("{} is not a ranksweep result file", name);
    }
    if (head.at("version") != result_format_version) {
      throw Error("{} has format version {}; this release reads version {}", name,
                  dump(head.at("version")), result_format_version);
    }
    if (!first_bad_row.empty()) throw Error("{}: {}", name, first_bad_row);
    if (head.at("results") != Json::array()) throw Error("{}: 'results' must list rows", name);
    read_field(head, "complete", results.complete);
    read_field(head, "environment", results.environment);
    read_field(head, "settings", results.settings);
    read_field(head, "kernel_cache", results.kernel_cache);
  } catch (const Json::exception& error) {
    throw Error("{} is not a valid result file: {}", name, error.what());
  }
  return results;
}

void save_results(const std::filesystem::path& path, const Results& results) {
  replace_file(path, [&](std::ostream& out) { write_results(out, results); });
}

Results load_results(const std::filesystem::path& path) {
  std::ifstream in = open_for_reading(path);
  return read_results(in, path.string());
}

}  // namespace ranksweep
