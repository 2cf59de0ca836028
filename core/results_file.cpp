#include "core/results_file.hpp"

#include <algorithm>

#include "core/axes.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/json_parser.hpp"
#include "core/secrets.hpp"

namespace ranksweep {

RANKSWEEP_JSON_FIELDS(KernelCacheUse, compiled, reused, seconds)

namespace {

// Both are in the order of FileFormat.
constexpr auto format_fields =
    name_list("ranksweep", "ranksweep-tuning", "ranksweep-diagnosis", "ranksweep-comparison");
constexpr auto format_nouns = name_list("result file", "tuning", "diagnosis", "comparison");

void with_name_in_errors(const std::string& name, const std::function<void()>& read) try {
  read();
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  throw Error("{}: {}", name, plain_json_error(error.what()));
}

FileFormat known_format_of(const Json& fields) {
  const auto format = format_of(fields);
  if (!format) throw Error("it is not a ranksweep result file, tuning or diagnosis");
  if (fields.at("version") != result_format_version) {
    throw Error("it has format version {}; this release reads version {}",
                dump(fields.at("version")), result_format_version);
  }
  return *format;
}

void hide_in_messages(Json& json, const SecretValues& secrets) {
  if (!json.is_structured()) return;
  for (const auto& field : json.items()) {
    if (field.value().is_string() && field.key() == "message")
      field.value() = secrets.hide_in(field.value().get<std::string>());
    hide_in_messages(field.value(), secrets);
  }
}

/// An earlier release hid fewer of them.
void hide_secrets_in(Json& fields) {
  Results head;
  read_field(fields, "environment", head.environment);
  read_field(fields, "settings", head.settings);
  hide_in_messages(fields, SecretValues(head.environment.variables, head.environment.command));
  head = without_secrets(std::move(head));
  fields["environment"] = head.environment;
  fields["settings"] = head.settings;
}

}  // namespace

std::optional<FileFormat> format_of(const Json& json) {
  const auto field = json.find("format");
  if (field == json.end() || !field->is_string()) return std::nullopt;
  const auto* const found = std::ranges::find(format_fields, field->get<std::string>());
  if (found == format_fields.end()) return std::nullopt;
  return static_cast<FileFormat>(found - format_fields.begin());
}

std::string why_wrong_format(FileFormat found, FileFormat needed) {
  const std::string_view noun = format_nouns.at(std::size_t(found));
  if (needed != FileFormat::results)
    return fmt::format("it is a {}, and not a {}", noun, format_nouns.at(std::size_t(needed)));
  if (found == FileFormat::comparison)
    return "it is a comparison, and holds no rows; pass the files that were compared";
  return fmt::format("it is a {}; `ranksweep report` shows it, if it is the only file", noun);
}

void JsonFile::read_as(FileFormat needed, const std::function<void(const Json&)>& read) const {
  if (format != needed) throw Error("{}: {}", name, why_wrong_format(format, needed));
  with_name_in_errors(name, [&] { read(fields); });
}

JsonFile read_json_file(std::streambuf& text, const std::string& name) {
  JsonFile file{name};
  const auto take_row = [&](const Json& fields_so_far, const Json& row) {
    if (file.rows.size() == max_rows) throw Error("it has more than {} rows", max_rows);
    Row& added = file.rows.emplace_back();
    try {
      row.get_to(added);
    } catch (const std::exception& error) {
      // If the file is foreign or newer, that is the better message.
      if (!fields_so_far.contains("format") || fields_so_far.contains("version"))
        known_format_of(fields_so_far);
      throw Error("row {}: {}", file.rows.size(), error.what());
    }
  };
  with_name_in_errors(name, [&] {
    file.fields = parse_json(text, take_row);
    file.format = known_format_of(file.fields);
    if (file.format != FileFormat::results) hide_secrets_in(file.fields);
  });
  return file;
}

JsonFile load_json_file(const fs::path& path) {
  return read_json_file(*open_for_reading(path).rdbuf(), path.string());
}

std::optional<JsonFile> try_load_json_file(const fs::path& path) try {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return std::nullopt;
  return load_json_file(path);
} catch (const Error&) {
  return std::nullopt;
}

void write_json_file(std::ostream& out, FileFormat format, const Json& fields,
                     const std::vector<LongList>& lists) {
  out << fmt::format("{{\"format\": \"{}\",\n \"version\": {}",
                     format_fields.at(std::size_t(format)), result_format_version);
  for (const auto& [name, value] : fields.get_ref<const Json::object_t&>()) {
    out << ",\n " << dump(name) << ": ";
    const bool has_records = value.is_structured() && !value.empty() &&
                             value.front().is_structured() && name != "environment";
    if (!has_records) {
      out << dump(value);
      continue;
    }
    const char* separator = value.is_array() ? "[\n  " : "{\n  ";
    for (const auto& entry : value.items()) {
      out << std::exchange(separator, ",\n  ") << (value.is_array() ? "" : dump(entry.key()) + ": ")
          << dump(entry.value());
    }
    out << (value.is_array() ? ']' : '}');
  }
  for (const LongList& list : lists) {
    out << ",\n " << dump(list.name) << ": [";
    for (std::size_t i = 0; i < list.size; ++i)
      out << (i == 0 ? "\n  " : ",\n  ") << dump(list.entry(i));
    out << ']';
  }
  out << "}\n";
}

Results results_from(JsonFile file) {
  Results value{.rows = std::move(file.rows)};
  file.read_as(FileFormat::results, [&](const Json& json) {
    if (json.at("results") != Json::array()) throw Error("'results' must list rows");
    NLOHMANN_JSON_EXPAND(
        NLOHMANN_JSON_PASTE(RANKSWEEP_READ_FIELD, complete, environment, settings, kernel_cache))
  });
  return value;
}

Results load_results(const fs::path& path) { return results_from(load_json_file(path)); }

void write_results(std::ostream& out, const Results& results) {
  Json fields{{"complete", results.complete},
              {"environment", results.environment},
              {"settings", results.settings}};
  write_field(fields, "kernel_cache", results.kernel_cache);
  const auto row = [&](std::size_t i) { return Json(results.rows[i]); };
  write_json_file(out, FileFormat::results, fields, {{"results", results.rows.size(), row}});
}

void save_results(const fs::path& path, const Results& results) {
  replace_file(path, [&](std::ostream& out) { write_results(out, results); });
}

}  // namespace ranksweep
