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
  Gate(const GateOptions& options, const std::array<std::string, 2>& sides)
      : options_(options), title_(sides[0] + " against " + sides[1]) {
    require_outputs({options.json, options.html}, {sides[0], sides[1]});
  }

  int decide(const Results& before, const Results& after) const {
    const Comparison comparison = compare(before, after, options_.criteria);
    if (options_.json) {
      write_sparing_results(*options_.json,
                            [&](std::ostream& out) { write_comparison_json(out, comparison); });
    }
    if (options_.html) {
      write_sparing_results(*options_.html, [&](std::ostream& out) {
        write_comparison_html(out, comparison, title_);
      });
    }
    const auto takes_stdout = [](const OptionalText& path) {
      return path && is_standard_output(*path);
    };
    std::ostream& out =
        takes_stdout(options_.json) || takes_stdout(options_.html) ? std::cerr : std::cout;
    (options_.markdown ? write_comparison_markdown : write_comparison_text)(out, comparison);
    require_printed();
    return comparison.outcome() == Outcome::failed ? exit_status::bad_result : exit_status::ok;
  }

 private:
  const GateOptions& options_;
  std::string title_;
};

}  // namespace

int run_compare(const std::array<std::string, 2>& files, const LogHints& hints,
                const GateOptions& options) {
  const Gate gate(options, files);
  const Results before = with_remarks(load_input(files[0], hints));
  return gate.decide(before, with_remarks(load_input(files[1], hints)));
}

int run_ab(const AbPlan& plan, const GateOptions& options) {
  const Gate gate(options, plan.executables);
  const AbResults results = measure_ab(plan);
  if (results.signal != 0) return exit_status::interrupted_by(results.signal);
  return gate.decide(results.sides[0], results.sides[1]);
}

}  // namespace ranksweep
