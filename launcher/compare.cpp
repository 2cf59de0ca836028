#include "launcher/compare.hpp"

#include <iostream>

#include "analysis/compare/comparison_tables.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"

namespace ranksweep {
namespace {

/// Checks the outputs of a comparison at once, and makes it later.
class Gate {
 public:
  Gate(const GateOptions& options, const std::array<std::string, 2>& sides,
       const std::vector<std::string>& inputs)
      : options_(options), title_(sides[0] + " against " + sides[1]) {
    require_outputs({options.json, options.html}, inputs);
  }

  int decide(const Comparison& comparison) const {
    if (options_.json) {
      write_with_backup(*options_.json, OutputKind::comparison,
                        [&](std::ostream& out) { write_comparison_json(out, comparison); });
    }
    if (options_.html) {
      write_with_backup(*options_.html, OutputKind::page,
                        [&](std::ostream& out) { write_comparison_html(out, comparison, title_); });
    }
    std::ostream& out = stream_beside({options_.json, options_.html});
    (options_.markdown ? write_comparison_markdown : write_comparison_text)(out, comparison);
    require_printed();
    return comparison.outcome() == Outcome::failed ? exit_status::bad_result : exit_status::ok;
  }

 private:
  const GateOptions& options_;
  std::string title_;
};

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
                const GateOptions& options) {
  const Gate gate(options, files, {files[0], files[1]});
  const Results before = with_remarks(load_input(files[0], hints));
  const Results after = with_remarks(load_input(files[1], hints));
  return gate.decide(compare(before, after, options.criteria));
}

int run_ab(AbPlan plan, const GateOptions& options) {
  plan.read_run = [&options, read = plan.read_run](const std::vector<std::string>& arguments) {
    RunOptions run = read(arguments);
    run.outputs = {options.json, options.html};
    return run;
  };
  const auto& [before, after] = plan.sides;
  const Gate gate(options, {before.label, after.label}, inputs_of_sides(plan));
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
  return gate.decide(comparison);
}

}  // namespace ranksweep
