#pragma once

#include <filesystem>
#include <istream>
#include <ostream>

#include "core/results.hpp"

namespace ranksweep {

/// Both work a row at a time, so that a large file never exists twice in memory.
void write_results(std::ostream& out, const Results& results);
/// `name` is for messages. Throws for anything but a result file of a known version.
Results read_results(std::istream& in, const std::string& name);

/// Replaces `path` atomically.
void save_results(const std::filesystem::path& path, const Results& results);
Results load_results(const std::filesystem::path& path);

}  // namespace ranksweep
