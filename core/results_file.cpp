#include "core/results_file.hpp"

#include <fstream>

#include "core/axes.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/json_parser.hpp"

namespace ranksweep {

RANKSWEEP_JSON_FIELDS(KernelCacheUse, compiled, reused, seconds)

std::string why_no_result_file(std::string_view format) {
  if (format == tuning_format)
    return "it is a tuning; `ranksweep report` shows it, if it is the only file and not compressed";
  if (format == diagnosis_format)
    return "it is a diagnosis; `ranksweep report` shows it, if it is the only file and not "
           "compressed";
  if (format == comparison_format)
    return "it is a comparison, and holds no rows; pass the files that were compared";
  return "it is not a ranksweep result file";
}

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

Results read_results(std::streambuf& text, const std::string& name) try {
  const auto require_our_format = [](const Json& head) {
    const Json format = head.is_object() ? head.value("format", Json()) : Json();
    if (format != "ranksweep")
      throw Error("{}", why_no_result_file(format.is_string() ? format.get<std::string>() : ""));
    if (head.at("version") != result_format_version) {
      throw Error("it has format version {}; this release reads version {}",
                  dump(head.at("version")), result_format_version);
    }
  };
  Results results;
  const Json head = parse_json(text, [&](const Json& head_so_far, const Json& row) {
    if (results.rows.size() == max_rows) throw Error("it has more than {} rows", max_rows);
    Row& added = results.rows.emplace_back();
    try {
      row.get_to(added);
    } catch (const std::exception& error) {
      // A bad row of a foreign or newer file is not the news.
      if (!head_so_far.contains("format") || head_so_far.contains("version"))
        require_our_format(head_so_far);
      throw Error("row {}: {}", results.rows.size(), error.what());
    }
  });
  require_our_format(head);
  if (head.at("results") != Json::array()) throw Error("'results' must list rows");
  read_field(head, "complete", results.complete);
  read_field(head, "environment", results.environment);
  read_field(head, "settings", results.settings);
  read_field(head, "kernel_cache", results.kernel_cache);
  return results;
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  throw Error("{}: {}", name, plain_json_error(error.what()));
}

void save_results(const std::filesystem::path& path, const Results& results) {
  replace_file(path, [&](std::ostream& out) { write_results(out, results); });
}

Results load_results(const std::filesystem::path& path) {
  std::ifstream in = open_for_reading(path);
  return read_results(*in.rdbuf(), path.string());
}

}  // namespace ranksweep
