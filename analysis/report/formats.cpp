#include "analysis/report/formats.hpp"

#include <algorithm>

#include "analysis/report/terminal_report.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

bool is_another_tools(Format format) {
  return format == Format::nccl_tests || format == Format::google_benchmark;
}

}  // namespace

ReportStyle parse_report_style(const std::optional<std::string>& format,
                               const std::optional<std::string>& columns) {
  ReportStyle style{parse_name<Format>(format.value_or("table"))};
  if (!columns) return style;
  if (is_another_tools(style.format)) {
    throw Error("--columns does not go with --format {}, whose fields are fixed",
                name_of(style.format));
  }
  style.columns = list_items(*columns);
  if (style.columns.empty() || std::ranges::count(style.columns, "") > 0) {
    throw Error("--columns takes names with commas between them, such as median,speedup");
  }
  return style;
}

void write_report(std::ostream& out, const Results& results, const ReportStyle& style) {
  switch (style.format) {
    case Format::markdown: return write_markdown(out, results, style.columns);
    case Format::csv: return write_csv(out, results, style.columns);
    case Format::nccl_tests: return write_nccl_tests(out, results);
    case Format::google_benchmark: return write_google_benchmark(out, results);
    case Format::table: break;
  }
  TerminalReport table(results, style.columns);
  out << banner(results) << table.all_lines() << table.summary();
}

std::string problems_beside(const Results& results, Format format) {
  return is_another_tools(format) ? std::string(trim(problems_text(results))) : "";
}

}  // namespace ranksweep
