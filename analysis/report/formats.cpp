#include "analysis/report/formats.hpp"

#include "analysis/report/terminal_report.hpp"

namespace ranksweep {

ReportStyle parse_report_style(const std::optional<std::string>& format,
                               const std::optional<std::string>& columns) {
  ReportStyle style{parse_name<Format>(format.value_or("table"))};
  if (columns) style.columns = list_items(*columns);
  return style;
}

void write_report(std::ostream& out, const Results& results, Format format) {
  switch (format) {
    case Format::markdown: return write_markdown(out, results);
    case Format::csv: return write_csv(out, results);
    case Format::nccl_tests: return write_nccl_tests(out, results);
    case Format::google_benchmark: return write_google_benchmark(out, results);
    case Format::table: break;
  }
  TerminalReport table(results);
  out << banner(results) << table.all_lines() << table.summary();
}

}  // namespace ranksweep
