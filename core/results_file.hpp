#pragma once

#include <filesystem>
#include <ostream>
#include <streambuf>

#include "core/results.hpp"

namespace ranksweep {

// The field "format" of our other files.
constexpr const char* tuning_format = "ranksweep-tuning";
constexpr const char* diagnosis_format = "ranksweep-diagnosis";
constexpr const char* comparison_format = "ranksweep-comparison";

/// What a file of that format is, and which command takes it.
std::string why_no_result_file(std::string_view format);

/// Both work a row at a time, so that a large file never exists twice in memory.
void write_results(std::ostream& out, const Results& results);
/// `name` is for messages. Throws for anything but a result file of a known version.
Results read_results(std::streambuf& text, const std::string& name);

/// Replaces `path` atomically.
void save_results(const std::filesystem::path& path, const Results& results);
Results load_results(const std::filesystem::path& path);

}  // namespace ranksweep
