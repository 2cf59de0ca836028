#include "launcher/report.hpp"

#include <iostream>
#include <set>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/html/report.hpp"
#include "analysis/report/notes.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/results_file.hpp"
#include "launcher/tune/tune.hpp"

namespace ranksweep {
namespace {

/// Legends have little room, so directories are left out where the names alone tell files apart.
std::vector<std::string> short_names(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const std::string& path : paths) names.push_back(fs::path(path).filename());
  return std::set(names.begin(), names.end()).size() == names.size() ? names : paths;
}

/// A file that was named must be read. A folder may hold others too.
std::vector<NamedResults> load_each(const std::vector<std::string>& files,
                                    const ReportOptions& options) {
  HintUse use;
  std::vector<NamedResults> all;
  for (auto file = files.begin(); const std::string& name : short_names(files)) {
    try {
      all.push_back({name, with_remarks(load_one_of_many(*file, options.hints, use))});
    } catch (const Error& error) {
      if (std::ranges::count(options.files, *file) > 0) throw;
      std::cerr << printable(fmt::format("warning: left out: {}", error.what())) << '\n';
    }
    ++file;
  }
  use.require_some_use();
  if (all.empty()) throw Error("none of the files could be read");
  return all;
}

int report_tuning(const ReportOptions& options, Format format) {
  if (options.files.size() > 1) throw Error("the file of a tuning is reported alone");
  if (format > Format::markdown || options.columns)
    throw Error("the file of a tuning takes --format table or markdown, and no --columns");
  const bool prints = options.format || (!options.html && options.exports.empty());
  std::vector<OptionalText> outputs{options.html, prints ? OptionalText("-") : std::nullopt};
  std::vector<Export> exports;
  for (const std::string& text : options.exports)
    outputs.emplace_back(exports.emplace_back(Export::parse(text)).path);
  require_outputs(outputs, options.files);
  const Tuning tuning = load_tuning(options.files.front());
  write_exports(exports, tuning);
  if (options.html) {
    write_with_backup(*options.html, OutputKind::page, [&](std::ostream& out) {
      write_tuning_html(out, tuning, short_names(options.files).front());
    });
  }
  if (prints) write_tuning_text(std::cout, tuning, format == Format::markdown);
  return exit_status::ok;
}

int report_diagnosis(const ReportOptions& options, Format format) {
  if (format != Format::table || options.columns || options.html) {
    throw Error(
        "the file of a diagnosis is shown as text alone; for a page, give `diagnose --html` its "
        "logs, or "
        "the file of a live run");
  }
  write_diagnosis_text(std::cout, load_diagnosis(options.files.front()));
  return exit_status::ok;
}

}  // namespace

int run_import(const std::vector<std::string>& paths, const LogHints& hints,
               const std::string& json) {
  const std::vector<std::string> files = files_in(paths);
  require_outputs({json}, files);
  const Results results =
      with_remarks(files.size() == 1 ? load_input(files.front(), hints) : load_logs(files, hints));
  write_with_backup(json, OutputKind::results,
                    [&](std::ostream& out) { write_results(out, results); });
  std::cerr << printable(fmt::format("{}: {}", json, totals(results))) << '\n';
  return exit_status::ok;
}

int run_report(const ReportOptions& options) {
  const ReportStyle style = parse_report_style(options.format, options.columns);
  const Format format = style.format;
  if (std::ranges::any_of(options.files, is_tuning_file)) return report_tuning(options, format);
  if (!options.exports.empty()) throw Error("--export takes the file that `tune --json` writes");
  if (options.files.size() == 1 && is_diagnosis_file(options.files.front()))
    return report_diagnosis(options, format);
  const bool prints = options.format || !options.html;
  const std::vector<std::string> inputs = input_files(options.files, options.html);
  require_outputs({options.html, prints ? OptionalText("-") : std::nullopt}, inputs);
  const std::vector<NamedResults> files = load_each(inputs, options);
  if (prints && files.size() > 1 && (format == Format::csv || format == Format::google_benchmark)) {
    throw Error(
        "--format {} takes one file: its rows have no place for a file's name. `import` makes one "
        "file of many logs",
        name_of(format));
  }
  ColumnChooser chooser(files.front().results, style.columns);
  for (const NamedResults& file : files) {
    for (const Row& row : file.results.rows) chooser.consider(row);
  }
  if (const std::string why = chooser.complaint(); !why.empty()) throw Error("{}", why);

  if (options.html) {
    write_with_backup(*options.html, OutputKind::page,
                      [&](std::ostream& out) { write_html_report(out, files, style.columns); });
  }
  if (!prints) return exit_status::ok;
  for (const NamedResults& file : files) {
    if (files.size() > 1) {
      const bool is_markdown = format == Format::markdown;
      std::cout << (&file == &files.front() ? "" : "\n") << "## "
                << (is_markdown ? markdown_text(file.name) : printable(file.name)) << "\n\n";
    }
    write_report(std::cout, file.results, style);
    if (const std::string notes = problems_beside(file.results, format); !notes.empty()) {
      std::cerr << (files.size() > 1 ? printable(file.name) + ":\n" : "") << notes << '\n';
    }
  }
  require_printed();
  return exit_status::ok;
}

}  // namespace ranksweep
