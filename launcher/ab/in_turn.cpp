#include <algorithm>
#include <iostream>
#include <utility>

#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/interruption.hpp"
#include "core/program.hpp"
#include "launcher/ab/ab.hpp"
#include "launcher/jobs/child_sweeps.hpp"

namespace ranksweep {
namespace {

std::vector<std::string> command_for(const std::string& program) {
  if (program.empty()) return this_program().command();
  if (!program.ends_with(".py")) return {program};
  if (!fs::is_regular_file(program)) throw Error("cannot run {}: no such file", program);
  return {variable("RANKSWEEP_PYTHON").value_or("python3"), program};
}

std::vector<std::string> launch_command(const AbPlan& plan, const AbSide& side) {
  std::vector<std::string> words = command_for(side.executable);
  if (!find_program(words.front())) {
    throw Error("cannot run {}: no such executable (one in this directory needs ./)",
                words.front());
  }
  for (const std::string& argument : side.arguments) {
    // It would add rows beside the library's, and those would be compared unchanged.
    if (argument.starts_with("--algorithm"))
      throw Error("--algorithm for one side needs sides that can be paired; here, use --env");
  }
  words.emplace_back("run");
  words.insert(words.end(), plan.run_arguments.begin(), plan.run_arguments.end());
  words.insert(words.end(), side.arguments.begin(), side.arguments.end());
  if (std::ranges::count(words, "--verbose") > 0)
    throw Error("--verbose needs sides that can be paired; to see what one side prints, use `run`");
  return words;
}

/// Gathers the launches of one build.
class BuildLaunches {
 public:
  void add(Results launch) {
    std::vector<Row> rows = std::exchange(launch.rows, {});
    if (total_.rows.empty()) total_ = launch;
    total_.complete &= launch.complete;
    for (Row& row : rows) add(std::move(row));
  }

  Results finish() && {
    for (auto& [place, setback] : setbacks_) {
      Row& row = total_.rows[place];
      // The words of `add_launch` would name the last launch, whichever it was.
      if (row.status != Status::ok) {
        row = std::move(setback);
      } else if (setback.status == Status::skipped) {
        row.warn({skipped_later, "some launches skipped it: " + setback.message});
      } else {
        merge(place, setback);
        row.message = setback.message;
      }
    }
    return std::move(total_);
  }

 private:
  void add(Row row) {
    const auto [entry, is_new] = places_.try_emplace(row_identity(row), total_.rows.size());
    const std::size_t place = entry->second;
    if (is_new) total_.rows.emplace_back();
    if (row.status != Status::ok) {
      const auto [kept, is_first] = setbacks_.try_emplace(place, row);
      if (!is_first && (row.status == Status::wrong || !is_broken(kept->second.status)))
        kept->second = std::move(row);
    } else if (total_.rows[place].status == Status::ok) {
      if (row.launches.empty())
        throw Error("a launch has no samples for {}", printable(describe(row)));
      merge(place, std::move(row));
    } else {
      total_.rows[place] = std::move(row);
    }
  }

  void merge(std::size_t place, Row launch) {
    Row& kept = total_.rows[place];
    add_launch(kept, std::move(launch), {shown_statistic(total_, kept)});
  }

  Results total_;
  std::map<std::string, std::size_t> places_;
  /// A row's worst launch. It is added last, as in `run`, so that no good one can undo it.
  std::map<std::size_t, Row> setbacks_;
};

}  // namespace

AbResults measure_in_turn(const AbPlan& plan) try {
  const std::array commands{launch_command(plan, plan.sides[0]),
                            launch_command(plan, plan.sides[1])};
  ChildSweeps children;
  std::array<BuildLaunches, 2> builds;
  for (int turn = 0; turn < 2 * plan.launches; ++turn) {
    const auto side = static_cast<std::size_t>((turn + 1) / 2 % 2);
    const std::string label = printable(plan.sides.at(side).label);
    std::cerr << fmt::format("launch {} of {}: {}\n", turn + 1, 2 * plan.launches, label);
    children.start(0, commands.at(side));
    ChildSweeps::Ended launch = children.wait();
    if (launch.exit_status > exit_status::bad_result || !launch.results) {
      throw Error("{} ended with status {} and no results:\n{}", label, launch.exit_status,
                  launch.error);
    }
    builds.at(side).add(std::move(*launch.results));
  }
  return {{std::move(builds[0]).finish(), std::move(builds[1]).finish()}};
} catch (const Interrupted&) {
  return {.signal = interrupting_signal()};
}

}  // namespace ranksweep
