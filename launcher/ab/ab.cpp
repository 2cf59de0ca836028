#include "launcher/ab/ab.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "launcher/jobs/enclosing_job.hpp"

namespace ranksweep {
namespace {

/// Launches print to nobody, so the flags that shape their output would have no effect.
void require_run_flag(const std::string& argument) {
  constexpr auto own = name_list("--json", "--launches", "--format", "--html", "--threshold",
                                 "--no-stats", "--strict");
  std::string flag = argument.substr(0, argument.find('='));
  if (flag.starts_with("-J") || flag == "--output_file") flag = "--json";
  if (std::ranges::count(own, flag) > 0) {
    throw Error("ab takes {} itself: put it before the --", flag);
  }
  if (flag == "--resume" || flag == "--retry" || flag == "--dry-run") {
    throw Error("{} makes no sense for ab, which measures every launch afresh", flag);
  }
  if (flag == "--columns") throw Error("--columns makes no sense for ab, which prints changes");
}

void require_run_flags(const std::vector<std::string>& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    require_run_flag(arguments[i]);
    // Its value is a flag of another program, such as srun's -J.
    if (arguments[i] == "--mpirun-arg") ++i;
  }
}

}  // namespace

AbResults measure_ab(const AbPlan& plan) {
  refuse_inside_job("ab");
  require_run_flags(plan.run_arguments);
  for (const AbSide& side : plan.sides) require_run_flags(side.arguments);
  std::optional<AbResults> paired = measure_in_pairs(plan);
  return paired ? std::move(*paired) : measure_in_turn(plan);
}

}  // namespace ranksweep
