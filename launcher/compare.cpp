#include "launcher/commands.hpp"

#include <algorithm>
#include <iostream>

#include "analysis/compare/comparison.hpp"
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

}  // namespace

int run_compare(const std::array<std::string, 2>& files, const LogHints& hints,
                const CompareOptions& options) {
  require_outputs({options.json, options.html}, {files[0], files[1]});
  const Results before = with_remarks(load_input(files[0], hints));
  const Results after = with_remarks(load_input(files[1], hints));
  return report_comparison(compare(before, after, options.criteria), files, options);
}

int run_ab(const AbPlan& plan, const CompareOptions& options) {
  const std::array<Results, 2> sides = measure_ab(plan, {options.json, options.html});
  Criteria criteria = options.criteria;
  criteria.paired = plan.is_paired();
  Comparison comparison = compare(sides[0], sides[1], criteria);
  comparison.labels = plan.labels;
  comparison.notes.insert(
      comparison.notes.begin(),
      {"Before: " + plan.labels[0], "After: " + plan.labels[1],
       plan.is_paired()
           ? "Paired: each launch sampled both sides in turn."
           : "Unpaired: the sides ran in separate jobs, so small changes are harder to find."});
  const int status = report_comparison(comparison, comparison.labels, options);
  const bool is_complete = std::ranges::all_of(sides, &Results::complete);
  return status == exit_status::ok && !is_complete ? exit_status::refused : status;
}

}  // namespace ranksweep
