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
  /// `in_use` are the files that the work reads.
  Gate(const GateOptions& options, const std::array<std::string, 2>& sides,
       std::vector<std::string> in_use)
      : options_(options), title_(sides[0] + " against " + sides[1]) {
    require_outputs({options.json, options.html}, std::move(in_use));
  }

  int decide(const Comparison& comparison) const {
    if (options_.json) {
      write_sparing_results(*options_.json,
                            [&](std::ostream& out) { write_comparison_json(out, comparison); });
    }
    if (options_.html) {
      write_sparing_results(*options_.html, [&](std::ostream& out) {
        write_comparison_html(out, comparison, title_);
      });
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

}  // namespace

int run_compare(const std::array<std::string, 2>& files, const LogHints& hints,
                const GateOptions& options) {
  const Gate gate(options, files, {files[0], files[1]});
  const Results before = with_remarks(load_input(files[0], hints));
  const Results after = with_remarks(load_input(files[1], hints));
  return gate.decide(compare(before, after, options.criteria));
}

int run_ab(const AbPlan& plan, const GateOptions& options) {
  const auto& [before, after] = plan.sides;
  const Gate gate(options, {before.label, after.label}, {before.executable, after.executable});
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
