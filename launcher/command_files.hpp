#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/input/input.hpp"
#include "core/files.hpp"

// The files that commands other than `run` read and write.
namespace ranksweep {

using OptionalText = std::optional<std::string>;

/// The reader's remarks go to standard error.
Results with_remarks(Input input);

/// Before any work is done, and never over a file that the work reads.
void require_outputs(const std::vector<OptionalText>& outputs, std::vector<std::string> in_use);
/// A sweep's result file is first kept aside, since `report --html a.json b.json` is an easy slip.
void write_sparing_results(const fs::path& path, const std::function<void(std::ostream&)>& write);
/// For the text: standard output, unless one of `outputs` takes that.
std::ostream& stream_beside(const std::vector<OptionalText>& outputs);
void require_printed();

}  // namespace ranksweep
