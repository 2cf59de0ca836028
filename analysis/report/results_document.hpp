#pragma once

#include "analysis/report/columns.hpp"
#include "analysis/report/document.hpp"

namespace ranksweep {

struct NamedResults {
  std::string name;
  const Results& results;
};

/// Builds the report of `run` and `report`, which refers to the results. A page has the rows of all
/// files in the same charts.
Document results_document(const std::vector<NamedResults>& files, const ColumnNames& columns,
                          Medium medium);
/// Builds the body of a page: for each benchmark a heading, charts, and the tables behind them.
std::vector<Document::Block> result_charts(const std::vector<NamedResults>& files,
                                           const ColumnNames& columns);
/// Builds a table with a line for each row of the section.
Table section_table(const Section& section, ColumnChooser chooser);

}  // namespace ranksweep
