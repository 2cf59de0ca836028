#include "launcher/ab/ab.hpp"

#include <algorithm>

#include "analysis/groups.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/warnings.hpp"
#include "launcher/jobs/child_sweeps.hpp"
#include "launcher/jobs/cluster.hpp"
#include "launcher/sweep/sweep.hpp"

namespace ranksweep {
namespace {

/// The rows and settings of one build, as if it had been a sweep of its own.
Results results_of_build(const Results& both, const std::string& label) {
  Results side{.complete = both.complete, .environment = both.environment};
  for (const auto& [setting, value] : both.settings) {
    const std::size_t at = setting.find('@');
    if (at == std::string::npos) side.settings.emplace(setting, value);
    if (setting.ends_with("@" + label)) side.settings[setting.substr(0, at)] = value;
  }
  for (const Row& row : both.rows) {
    if (row.variant.label == label) side.rows.emplace_back(row).variant.label.clear();
  }
  return side;
}

std::array<Results, 2> measure_paired(const SweepSpec& spec,
                                      const std::vector<OptionalText>& outputs) {
  Console console;
  Cluster cluster(spec, nullptr, console);
  Sweep sweep(spec, cluster, console);
  require_outputs(outputs, sweep.input_files());
  sweep.prepare();
  sweep.run();
  throw_if_interrupted();
  const std::vector<Build>& builds = spec.selection.builds;
  return {results_of_build(sweep.results(), builds.at(0).label),
          results_of_build(sweep.results(), builds.at(1).label)};
}

/// Joins the rows that separate runs gave for one identity. The worst launch is added last, so
/// that no good one can undo it.
Row join_launches(std::vector<Row> launches, const Results& results) {
  const auto severity = [](const Row& row) {
    return row.status == Status::wrong ? 3 : is_broken(row.status) ? 2 : row.status != Status::ok;
  };
  std::ranges::stable_sort(launches, {}, severity);
  const Row& worst = *std::ranges::max_element(launches, {}, severity);
  if (launches.front().status != Status::ok) return worst;

  Row row = launches.front();
  restore_launches(row);
  const SummaryOptions options{shown_statistic(results, row)};
  for (const Row& launch : std::span(launches).subspan(1)) {
    if (launch.status != Status::ok) break;
    if (launch.launches.empty()) throw Error("a launch has no samples for {}", describe(launch));
    add_launch(row, {launch, {launch, launch.launches[0].batch, launch.launches[0].samples_us}},
               options);
  }
  // `add_launch` would name the last launch in its message, whichever it was.
  if (worst.status == Status::skipped) {
    row.warn(make_warning("skipped_later", "some launches skipped it: " + worst.message));
  } else if (worst.status != Status::ok) {
    add_launch(row, {worst}, options);
    row.message = worst.message;
  }
  return row;
}

Results join_runs(std::vector<Results> runs) {
  Groups<std::vector<Row>> by_identity;
  for (Results& run : runs) {
    for (Row& row : std::exchange(run.rows, {}))
      by_identity[row_identity(row)].push_back(std::move(row));
  }
  Results joined = runs.front();
  joined.complete = std::ranges::all_of(runs, &Results::complete);
  for (auto& [identity, rows] : by_identity)
    joined.rows.push_back(join_launches(std::move(rows), joined));
  return joined;
}

/// Launches the sides in the order old, new, new, old, and so on, so that a steady drift of the
/// machine falls on both alike.
std::array<Results, 2> measure_in_turn(const SeparateSides& sides,
                                       const std::array<std::string, 2>& labels) {
  Console console;
  ChildSweeps children;
  std::array<std::vector<Results>, 2> runs;
  for (std::size_t turn = 0; turn < 2 * sides.launches; ++turn) {
    const std::size_t side = (turn + 1) / 2 % 2;
    const std::string label = printable(labels.at(side));
    console.note(fmt::format("launch {} of {}: {}", turn / 2 + 1, sides.launches, label));
    std::visit([&](const auto& sweep) { children.start(0, sweep); }, sides.sweeps.at(side));
    ChildSweeps::Ended launch = children.wait();
    if (launch.exit_status > exit_status::bad_result || !launch.results) {
      throw Error("{} ended with status {} and no results:\n{}", label, launch.exit_status,
                  launch.error);
    }
    runs.at(side).push_back(std::move(*launch.results));
  }
  return {join_runs(std::move(runs[0])), join_runs(std::move(runs[1]))};
}

}  // namespace

std::array<Results, 2> measure_ab(const AbPlan& plan, const std::vector<OptionalText>& outputs) {
  require_outputs(outputs, plan.inputs);
  return plan.is_paired() ? measure_paired(std::get<PairedSides>(plan.sides), outputs)
                          : measure_in_turn(std::get<SeparateSides>(plan.sides), plan.labels);
}

}  // namespace ranksweep
