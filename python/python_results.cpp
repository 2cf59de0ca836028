#include "python/python_results.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "analysis/input/input.hpp"
#include "launcher/cli/command_flags.hpp"
#include "launcher/output/command_files.hpp"

namespace nb = nanobind;

namespace ranksweep {
namespace {

Results results_in(const std::string& text) {
  std::stringbuf buffer(text);
  return results_from(read_json_file(buffer, "the results"));
}

nb::tuple load(const nb::bytes& path) {
  const Input input = load_input(path.c_str(), {});
  std::ostringstream text;
  write_results(text, input.results);
  return nb::make_tuple(text.str(), input.remarks);
}

std::string show(const std::string& text, const OptionalText& columns, bool as_html) {
  const Results results = results_in(text);
  const std::vector<NamedResults> files{{"", results}};
  const ColumnNames names = parse_report_style({}, columns).columns;
  Document document = results_document(files, names, Medium::text);
  if (!as_html) return render_terminal(document);
  // A chart of one case would say no more than its table does.
  const auto is_other_case = [&](const Row& row) {
    return case_identity(row) != case_identity(results.rows.front());
  };
  if (std::ranges::any_of(results.rows, is_other_case)) {
    for (Document::Block& block : result_charts(files, names)) {
      if (std::holds_alternative<Figures>(block)) document.body.push_back(std::move(block));
    }
  }
  return render_html_fragment(document);
}

/// The outcome, and the report as text and as HTML.
nb::tuple compare_texts(const std::string& before, const std::string& after,
                        const Arguments& arguments) {
  const std::array sides{results_in(before), results_in(after)};
  const Comparison comparison =
      compare(sides[0], sides[1], criteria_from(parse_run_arguments(arguments, true).typed));
  return nb::make_tuple(std::string(name_of(comparison.outcome())),
                        render_terminal(comparison_document(comparison, "", Medium::text)),
                        render_html_fragment(comparison_document(comparison, "", Medium::page)));
}

}  // namespace

void bind_results(nb::module_& module) {
  module.def("load", load);
  module.def("save", [](const std::string& text, const nb::bytes& path) {
    const Results results = results_in(text);
    write_with_backup(path.c_str(), OutputKind::results,
                      [&](std::ostream& out) { write_results(out, results); });
  });
  module.def("show", show, nb::arg(), nb::arg().none(), nb::arg());
  module.def("compare", compare_texts);
}

}  // namespace ranksweep
