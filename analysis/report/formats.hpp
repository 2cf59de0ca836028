#pragma once

#include <ostream>

#include "analysis/report/columns.hpp"
#include "analysis/report/document.hpp"

namespace ranksweep {

/// A new format for documents needs a name here, and its renderer in `renderer_of`.
enum class Format { table, markdown, csv, nccl_tests, google_benchmark };

template <>
struct Names<Format> {
  static constexpr auto what = "format";
  static constexpr auto all =
      name_list("table", "markdown", "csv", "nccl-tests", "google-benchmark");
};

struct ReportStyle {
  Format format = Format::table;
  ColumnNames columns = {};
};

/// Null for the formats that hold rows alone, and so cannot show a document.
Renderer renderer_of(Format format);
/// Reads the --format of a command whose output is not rows. Throws unless it has a renderer.
Renderer parse_renderer(const std::optional<std::string>& format);
/// "table|markdown": all formats for a command that prints rows, else those with a renderer.
std::string format_choices(bool has_rows);
/// Reads --format and --columns.
ReportStyle parse_report_style(const std::optional<std::string>& format,
                               const std::optional<std::string>& columns);

void write_report(std::ostream& out, const Results& results, const ReportStyle& style);
/// Returns the warnings and failures for standard error, if the format has no room for them.
std::string problems_beside(const Results& results, Format format);

void write_csv(std::ostream& out, const Results& results, const ColumnNames& picked);
void write_nccl_tests(std::ostream& out, const Results& results);
void write_google_benchmark(std::ostream& out, const Results& results);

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
