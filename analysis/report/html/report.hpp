#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "core/results.hpp"

namespace ranksweep {

struct NamedResults {
  std::string name;
  Results results;
};

/// One self-contained page, with the rows of all files in the same charts.
void write_html_report(std::ostream& out, const std::vector<NamedResults>& files);

}  // namespace ranksweep
