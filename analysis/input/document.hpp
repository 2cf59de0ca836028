#pragma once

#include <functional>
#include <iosfwd>
#include <string>

#include "core/json.hpp"
#include "core/results_file.hpp"

// The JSON files of `tune` and `diagnose`, which are small enough to be read whole.
namespace ranksweep {

/// Whether `path` is a regular file that names `format`.
bool is_document(const std::string& path, const std::string& format);
/// Hides secrets. Throws with the file's name, also for what `read` finds wrong with it.
void read_document(const std::string& path, const std::string& format,
                   const std::function<void(const Json&)>& read);
/// Puts the format and its version first, and each entry of a list or an object on a line.
void write_document(std::ostream& out, const std::string& format, const Json& fields);

}  // namespace ranksweep
