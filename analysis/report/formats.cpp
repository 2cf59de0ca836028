#include "analysis/report/formats.hpp"

#include <algorithm>

#include "analysis/report/notes.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

bool is_another_tools(Format format) {
  return format == Format::nccl_tests || format == Format::google_benchmark;
}

std::vector<std::string_view> format_names(bool has_rows) {
  std::vector<std::string_view> names(Names<Format>::all.begin(), Names<Format>::all.end());
  std::erase_if(names,
                [&](auto name) { return !has_rows && !renderer_of(parse_name<Format>(name)); });
  return names;
}

}  // namespace

Renderer renderer_of(Format format) {
  switch (format) {
    case Format::table: return render_terminal;
    case Format::markdown: return render_markdown;
    default: return nullptr;
  }
}

Renderer parse_renderer(const std::optional<std::string>& format) {
  const std::vector<std::string_view> names = format_names(false);
  return renderer_of(
      parse_name<Format>(names[index_of_name("format", format.value_or("table"), names)]));
}

std::string format_choices(bool has_rows) {
  const std::vector<std::string_view> names = format_names(has_rows);
  return join({names.begin(), names.end()}, "|");
}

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
    case Format::csv: return write_csv(out, results, style.columns);
    case Format::nccl_tests: return write_nccl_tests(out, results);
    case Format::google_benchmark: return write_google_benchmark(out, results);
    default:
      out << renderer_of(style.format)(
          results_document({{"", results}}, style.columns, Medium::text));
  }
}

std::string problems_beside(const Results& results, Format format) {
  if (!is_another_tools(format)) return "";
  const std::vector<Notes> all = problems(results);
  return std::string(trim(render_terminal({.findings = {all.begin(), all.end()}})));
}

}  // namespace ranksweep
