#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/input/input.hpp"
#include "analysis/report/document.hpp"
#include "core/files.hpp"

// The one rule for the files that commands write: an input is never an output, no two outputs are
// one file, and a file that cannot be made again is backed up before it is replaced.
namespace ranksweep {

using OptionalText = std::optional<std::string>;

enum class OutputKind { results, page, comparison, diagnosis, exported_rules };

/// Prints the reader's remarks to standard error.
Results with_remarks(Input input);

/// Lists files as `files_in` does, but leaves out the page or the diagnosis that an earlier run of
/// the command wrote into one of those folders.
std::vector<std::string> input_files(const std::vector<std::string>& paths,
                                     const OptionalText& html, const OptionalText& diagnosis = {});

/// Throws unless each output can be written, and is neither an input, nor another output, nor a
/// part of this program. It is called before any work is done.
void require_outputs(const std::vector<OptionalText>& outputs,
                     const std::vector<std::string>& inputs);
/// Writes a file. It backs up the old one, unless that is of the same kind and has no measurements.
void write_with_backup(const fs::path& path, OutputKind kind,
                       const std::function<void(std::ostream&)>& write);
void write_page(const fs::path& path, const Document& document);

/// Where the text goes: standard output, or standard error if one of `outputs` takes that.
std::ostream& stream_beside(const std::vector<OptionalText>& outputs);
/// Flushes standard output, and throws if that fails.
void require_printed();

}  // namespace ranksweep
