#include "launcher/compare.hpp"

#include <iostream>

#include "analysis/compare/comparison_output.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"

namespace ranksweep {
namespace {

/// Writes every output, and returns the exit status.
int report_comparison(const Comparison& comparison, const std::array<std::string, 2>& sides,
                      const CompareOptions& options) {
  const std::string title = sides[0] + " against " + sides[1];
  if (options.json) {
    write_with_backup(*options.json, OutputKind::comparison,
                      [&](std::ostream& out) { write_comparison_json(out, comparison); });
  }
  if (options.html) write_page(*options.html, comparison_document(comparison, title, Medium::page));
  stream_beside({options.json, options.html})
      << options.render(comparison_document(comparison, title, Medium::text));
  require_printed();
  return comparison.outcome() == Outcome::failed ? exit_status::bad_result : exit_status::ok;
}

/// Another executable may read its arguments in any way, so each of them may name a file.
std::vector<std::string> inputs_of_sides(const AbPlan& plan) {
  std::vector<std::string> names;
  for (const AbSide& side : plan.sides) {
    names.insert(names.end(), {side.executable, find_program(side.executable).value_or("")});
    for (const auto* arguments : {&plan.run_arguments, &side.arguments}) {
      for (const std::string& word : *arguments) names.push_back(word.substr(word.rfind('=') + 1));
    }
  }
  return names;
}

}  // namespace

int run_compare(const std::array<std::string, 2>& files, const LogHints& hints,
                const CompareOptions& options) {
  require_outputs({options.json, options.html}, {files[0], files[1]});
  const Results before = with_remarks(load_input(files[0], hints));
  const Results after = with_remarks(load_input(files[1], hints));
  return report_comparison(compare(before, after, options.criteria), files, options);
}

int run_ab(AbPlan plan, const CompareOptions& options) {
  plan.read_run = [&options, read = plan.read_run](const std::vector<std::string>& arguments) {
    RunOptions run = read(arguments);
    run.outputs = {options.json, options.html};
    return run;
  };
  const auto& [before, after] = plan.sides;
  require_outputs({options.json, options.html}, inputs_of_sides(plan));
  const AbResults results = measure_ab(plan);
  if (results.signal != 0) return exit_status::interrupted_by(results.signal);
  Criteria criteria = options.criteria;
  criteria.paired = results.are_paired;
  Comparison comparison = compare(results.sides[0], results.sides[1], criteria);
  comparison.labels = {before.label, after.label};
  comparison.notes.insert(comparison.notes.begin(),
                          {"Before: " + before.label, "After: " + after.label,
                           results.are_paired ? "Paired: each launch sampled both sides in turn."
                                              : "Unpaired: each side had launches of its own."});
  return report_comparison(comparison, comparison.labels, options);
}

}  // namespace ranksweep
