#include "launcher/ab/ab.hpp"

#include <algorithm>

#include "analysis/input/source.hpp"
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
  if (flag.starts_with("-N") || flag == "--run_cycles") flag = "--launches";
  if (std::ranges::count(own, flag) > 0) {
    throw Error("ab takes {} itself: put it before the --", flag);
  }
  if (flag == "--resume" || flag == "--retry" || flag == "--dry-run") {
    throw Error("{} makes no sense for ab, which measures every launch afresh", flag);
  }
  constexpr auto for_tables = name_list("--columns", "--quantiles", "--stats");
  if (std::ranges::count(for_tables, flag) > 0)
    throw Error("{} makes no sense for ab, which prints changes", flag);
  if (flag == "--statistic")
    throw Error("--statistic makes no sense for ab, which compares medians");
  if (flag == "--min-busbw" || contains(argument, mean_floor_variable))
    throw Error("ab judges changes, and holds no row to a minimum bandwidth; `run` takes {}",
                flag == "--min-busbw" ? flag : mean_floor_variable);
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
  if (!trim(variable(mean_floor_variable).value_or("")).empty())
    throw Error("ab holds no row to {}; unset it", mean_floor_variable);
  require_run_flags(plan.run_arguments);
  for (const AbSide& side : plan.sides) require_run_flags(side.arguments);
  std::optional<AbResults> paired = measure_in_pairs(plan);
  return paired ? std::move(*paired) : measure_in_turn(plan);
}

}  // namespace ranksweep
