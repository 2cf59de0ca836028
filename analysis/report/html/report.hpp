#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "analysis/report/columns.hpp"

namespace ranksweep {

struct NamedResults {
  std::string name;
  Results results;
};

/// One self-contained page, with the rows of all files in the same charts.
void write_html_report(std::ostream& out, const std::vector<NamedResults>& files,
                       const ColumnNames& columns = {});

}  // namespace ranksweep
