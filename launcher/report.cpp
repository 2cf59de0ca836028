#include "launcher/commands.hpp"

#include <deque>
#include <iostream>
#include <set>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/notes.hpp"
#include "core/errors.hpp"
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

bool prints_report(const ReportOptions& options) {
  return options.format || (!options.html && options.exports.empty());
}

void require_no_exports(const ReportOptions& options) {
  if (!options.exports.empty()) throw Error("--export takes the file that `tune --json` writes");
}

void report_tuning_or_diagnosis(const JsonFile& file, const ReportOptions& options,
                                const std::vector<Export>& exports) {
  const Renderer render = parse_renderer(options.format);
  if (options.columns || options.hints.collective || options.hints.world_size)
    throw Error("--columns, --collective and --num-gpu are for result files and logs");
  const auto show = [&](const auto& document_for) {
    if (options.html) write_page(*options.html, document_for(Medium::page));
    if (prints_report(options)) std::cout << render(document_for(Medium::text));
  };
  if (file.format == FileFormat::diagnosis) {
    require_no_exports(options);
    const ClusterDiagnosis diagnosis = diagnosis_from(file);
    return show([&](Medium medium) { return diagnosis_document(diagnosis, medium); });
  }
  const Tuning tuning = tuning_from(file);
  write_exports(exports, tuning);
  const std::string title = fs::path(file.name).filename();
  show([&](Medium medium) { return tuning_document(tuning, title, medium); });
}

void report_results(const std::vector<NamedResults>& files, const ReportOptions& options,
                    const ReportStyle& style) {
  if (files.empty()) throw Error("none of the files could be read");
  require_no_exports(options);
  const Format format = style.format;
  const bool prints = prints_report(options);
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
  if (const std::string why = chooser.error(); !why.empty()) throw Error("{}", why);

  if (options.html) write_page(*options.html, results_document(files, style.columns, Medium::page));
  if (!prints) return;
  const Renderer render = renderer_of(format) != nullptr ? renderer_of(format) : render_terminal;
  for (const NamedResults& file : files) {
    if (files.size() > 1)
      std::cout << (&file == files.data() ? "" : "\n") << render({.body = {Heading{file.name}}})
                << '\n';
    write_report(std::cout, file.results, style);
    if (const std::string notes = problems_beside(file.results, format); !notes.empty()) {
      std::cerr << (files.size() > 1 ? printable(file.name) + ":\n" : "") << notes << '\n';
    }
  }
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
  std::vector<OptionalText> outputs{options.html};
  if (prints_report(options)) outputs.emplace_back("-");
  std::vector<Export> exports;
  for (const std::string& text : options.exports)
    outputs.emplace_back(exports.emplace_back(Export::parse(text)).path);
  const std::vector<std::string> paths = input_files(options.files, options.html);
  require_outputs(outputs, paths);

  HintUse use;
  std::deque<Results> loaded;
  std::vector<NamedResults> files;
  for (auto path = paths.begin(); const std::string& name : short_names(paths)) {
    try {
      AnyInput input = open_input(*path, options.hints, use);
      const auto* file = std::get_if<JsonFile>(&input);
      if (file != nullptr && file->format != FileFormat::comparison &&
          options.files == std::vector{*path}) {
        report_tuning_or_diagnosis(*file, options, exports);
        require_printed();
        return exit_status::ok;
      }
      files.push_back({name, loaded.emplace_back(with_remarks(require_rows(std::move(input))))});
    } catch (const Error& error) {
      // A file that was named must be read. A folder may hold others too.
      if (std::ranges::count(options.files, *path) > 0) throw;
      std::cerr << printable(fmt::format("warning: left out: {}", error.what())) << '\n';
    }
    ++path;
  }
  use.require_some_use();
  report_results(files, options, style);
  require_printed();
  return exit_status::ok;
}

}  // namespace ranksweep
