#pragma once

#include <ostream>

#include "core/results.hpp"

namespace ranksweep {

enum class Format { table, markdown, csv, nccl_tests, google_benchmark };

template <>
struct Names<Format> {
  static constexpr auto what = "format";
  static constexpr auto all =
      name_list("table", "markdown", "csv", "nccl-tests", "google-benchmark");
};

struct ReportStyle {
  Format format = Format::table;
  /// Empty: those that the rows call for.
  std::vector<std::string> columns = {};
};

/// Reads --format and --columns.
ReportStyle parse_report_style(const std::optional<std::string>& format,
                               const std::optional<std::string>& columns);

void write_report(std::ostream& out, const Results& results, Format format);

void write_markdown(std::ostream& out, const Results& results);
void write_csv(std::ostream& out, const Results& results);
void write_nccl_tests(std::ostream& out, const Results& results);
void write_google_benchmark(std::ostream& out, const Results& results);

}  // namespace ranksweep
