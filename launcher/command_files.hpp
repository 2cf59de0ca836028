#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/input/input.hpp"

// The files that `compare`, `ab`, `import` and `report` read and write.
namespace ranksweep {

using OptionalText = std::optional<std::string>;

/// The reader's remarks go to standard error.
Results load_with_remarks(const std::string& path, const LogHints& hints);

/// Before any work is done, and never over a file that the work reads.
void require_outputs(const std::vector<OptionalText>& outputs, std::vector<std::string> in_use);
void require_printed();

}  // namespace ranksweep
