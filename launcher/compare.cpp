#include "launcher/compare.hpp"

#include <iostream>

#include "analysis/compare/comparison_tables.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "launcher/ab.hpp"

namespace ranksweep {
namespace {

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
      write_output(*options_.json,
                   [&](std::ostream& out) { write_comparison_json(out, comparison); });
    }
    if (options_.html) {
      write_output(*options_.html,
                   [&](std::ostream& out) { write_comparison_html(out, comparison, title_); });
    }
    const auto takes_stdout = [](const OptionalText& path) {
      return path && is_standard_output(*path);
    };
    std::ostream& out =
        takes_stdout(options_.json) || takes_stdout(options_.html) ? std::cerr : std::cout;
    (markdown_ ? write_comparison_markdown : write_comparison_text)(out, comparison);
    require_printed();
    return comparison.outcome() == Outcome::failed ? exit_status::bad_result : exit_status::ok;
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
  const Results before = load_with_remarks(options.files[0], hints);
  return gate.decide(before, load_with_remarks(options.files[1], hints));
}

int run_ab(const AbOptions& options) {
  const Gate gate(options.gate, options.executables);
  const AbResults results = measure_ab({options.executables, options.run_arguments,
                                        count_option("--launches", options.launches, 1000)});
  if (results.signal != 0) return exit_status::interrupted_by(results.signal);
  return gate.decide(results.sides[0], results.sides[1]);
}

}  // namespace ranksweep
