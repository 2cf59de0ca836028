#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <streambuf>

#include "core/json.hpp"

// The one reader and the one writer of our JSON files. docs/ has a schema for each format.
namespace ranksweep {

enum class FileFormat { results, tuning, diagnosis, comparison };

/// Reads the field "format". Absent unless that names one of ours.
std::optional<FileFormat> format_of(const Json& json);
/// Says what a file is, and which command takes it, to someone who needed another format.
std::string why_wrong_format(FileFormat found, FileFormat needed);

struct JsonFile {
  /// For messages.
  std::string name;
  FileFormat format = FileFormat::results;
  /// Without the rows. In all but a result file, secrets are hidden.
  Json fields = Json::object();
  /// Of a result file. They are read one at a time, so that they never exist twice in memory.
  std::vector<Row> rows;

  /// Calls `read` with the fields, or throws if the format is another. Errors get the file's name.
  void read_as(FileFormat needed, const std::function<void(const Json&)>& read) const;
};

/// Both throw for anything but one of our files in a known version.
JsonFile read_json_file(std::streambuf& text, const std::string& name);
JsonFile load_json_file(const std::filesystem::path& path);
/// Absent unless `path` is a regular file that `load_json_file` takes.
std::optional<JsonFile> try_load_json_file(const std::filesystem::path& path);

/// A field whose entries are made as they are written, because there may be very many.
struct LongList {
  const char* name;
  std::size_t size;
  std::function<Json(std::size_t)> entry;
};

/// Writes the format and version, `fields` and `lists`, with a line for each field and record.
void write_json_file(std::ostream& out, FileFormat format, const Json& fields,
                     const std::vector<LongList>& lists = {});

/// Throws unless it is a result file.
Results results_from(JsonFile file);
Results load_results(const std::filesystem::path& path);
void write_results(std::ostream& out, const Results& results);
/// Replaces `path` atomically.
void save_results(const std::filesystem::path& path, const Results& results);

}  // namespace ranksweep
