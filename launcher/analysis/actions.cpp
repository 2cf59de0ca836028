#include "launcher/analysis/actions.hpp"

#include <iostream>
#include <set>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/results_file.hpp"
#include "launcher/analysis/alternate.hpp"
#include "launcher/analysis/comparison_sheets.hpp"
#include "launcher/analysis/input/input.hpp"
#include "launcher/report/display.hpp"
#include "launcher/report/formats.hpp"
#include "launcher/report/html/report.hpp"

namespace ranksweep {
namespace {

int count_option(std::string_view option, const std::string& text, int most) {
  const auto count = parse_integer(text);
  if (!count || *count < 1 || *count > most) {
    throw Error("{} takes one whole number from 1 to {}, not '{}'", option, most, text);
  }
  return static_cast<int>(*count);
}

LogHints hints_from(const HintOptions& options) {
  LogHints hints;
  if (options.collective) hints.collective = parse_name<Collective>(*options.collective);
  if (options.num_gpu) hints.world_size = count_option("--num-gpu", *options.num_gpu, 1'000'000);
  return hints;
}

Results load_aloud(const std::string& path, const LogHints& hints) {
  Input input = load_input(path, hints);
  for (const std::string& remark : input.remarks) std::cerr << remark << '\n';
  return std::move(input.results);
}

/// Before any work is done, and never over a file that the work reads.
void require_outputs(const std::vector<OptionalText>& outputs, std::vector<std::string> in_use) {
  for (const OptionalText& output : outputs) {
    if (!output) continue;
    require_replaceable(*output);
    for (const std::string& other : in_use) {
      std::error_code absent;
      if (*output == other || fs::equivalent(*output, other, absent)) {
        throw Error("cannot write {}: this command also reads or writes that file", *output);
      }
    }
    in_use.push_back(*output);
  }
}

/// Legends have little room, so directories are left out where the names alone tell files apart.
std::vector<std::string> short_names(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const std::string& path : paths) names.push_back(fs::path(path).filename());
  return std::set(names.begin(), names.end()).size() == names.size() ? names : paths;
}

void require_printed() {
  if (!std::cout.flush()) throw_file_error("write", "the standard output");
}

/// Checks the options of a comparison at once, and makes it later.
class Gate {
 public:
  Gate(const GateOptions& options, const std::array<std::string, 2>& sides)
      : options_(options), title_(sides[0] + " against " + sides[1]) {
    std::string_view text = trim(options.threshold);
    if (text.ends_with('%')) text.remove_suffix(1);
    const auto threshold = parse_real(text);
    if (!threshold || *threshold < 0) {
      throw Error("--threshold takes a percentage such as 5 or 2.5, not '{}'", options.threshold);
    }
    criteria_ = {*threshold, options.no_stats, options.strict};
    markdown_ = index_of_name("format", options.format, name_list("table", "markdown")) == 1;
    require_outputs({options.json, options.html}, {sides[0], sides[1]});
  }

  int decide(const Results& before, const Results& after) const {
    const Comparison comparison = compare(before, after, criteria_);
    if (options_.json) {
      replace_file(*options_.json,
                   [&](std::ostream& out) { write_comparison_json(out, comparison); });
    }
    if (options_.html) {
      replace_file(*options_.html,
                   [&](std::ostream& out) { write_comparison_html(out, comparison, title_); });
    }
    (markdown_ ? write_comparison_markdown : write_comparison_text)(std::cout, comparison);
    require_printed();
    return comparison.passed() ? exit_status::ok : exit_status::bad_result;
  }

 private:
  const GateOptions& options_;
  std::string title_;
  Criteria criteria_;
  bool markdown_;
};

}  // namespace

int run_compare(const CompareOptions& options) {
  const Gate gate(options.gate, options.files);
  const LogHints hints = hints_from(options.hints);
  const Results before = load_aloud(options.files[0], hints);
  return gate.decide(before, load_aloud(options.files[1], hints));
}

int run_ab(const AbOptions& options) {
  const Gate gate(options.gate, options.executables);
  const AlternatedResults results = alternate({options.executables, options.run_arguments,
                                               count_option("--launches", options.launches, 1000)});
  if (results.signal != 0) return exit_status::interrupted_by(results.signal);
  return gate.decide(results.sides[0], results.sides[1]);
}

int run_import(const ImportOptions& options) {
  const LogHints hints = hints_from(options.hints);
  require_outputs({options.json}, {options.log});
  const Results results = load_aloud(options.log, hints);
  save_results(options.json, results);
  std::cerr << printable(fmt::format("{}: {}", options.json, totals(results))) << '\n';
  return exit_status::ok;
}

int run_report(const ReportOptions& options) {
  const LogHints hints = hints_from(options.hints);
  const auto format = parse_name<Format>(options.format.value_or("table"));
  const bool prints = options.format || !options.html;
  if (prints && options.files.size() > 1 &&
      (format == Format::csv || format == Format::google_benchmark)) {
    throw Error("--format {} takes one file: its rows have no place for a file's name",
                name_of(format));
  }
  require_outputs({options.html}, options.files);
  std::vector<NamedResults> files;
  files.reserve(options.files.size());
  for (const std::string& name : short_names(options.files)) {
    files.push_back({name, load_aloud(options.files[files.size()], hints)});
  }

  if (options.html) {
    replace_file(*options.html, [&](std::ostream& out) { write_html_report(out, files); });
  }
  if (!prints) return exit_status::ok;
  for (const NamedResults& file : files) {
    if (files.size() > 1) {
      const bool is_markdown = format == Format::markdown;
      std::cout << (&file == &files.front() ? "" : "\n") << "## "
                << (is_markdown ? markdown_text(file.name) : printable(file.name)) << "\n\n";
    }
    write_report(std::cout, file.results, format);
  }
  require_printed();
  return exit_status::ok;
}

}  // namespace ranksweep
