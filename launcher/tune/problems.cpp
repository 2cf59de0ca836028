#include <algorithm>

#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"
#include "core/errors.hpp"
#include "launcher/tune/tune.hpp"

namespace ranksweep {
namespace {

/// Empty if it has none.
std::string tuned_axis(const SelectedBenchmark& selected, const std::string& asked) {
  std::vector<std::string_view> whole;
  std::string best;
  for (const auto& [name, values] : selected.axes) {
    const auto is_whole = [](const Value& value) {
      return std::holds_alternative<std::int64_t>(value.storage());
    };
    if (!std::ranges::all_of(values, is_whole)) continue;
    whole.emplace_back(name);
    if (name == "bytes" || (best.empty() && values.size() > 1)) best = name;
  }
  if (asked.empty()) return best.empty() && !whole.empty() ? std::string(whole.front()) : best;
  const std::string what = "axis of whole numbers in " + selected.definition->name;
  return std::string(whole[index_of_name(what, asked, whole)]);
}

Params params_without(const Params& params, const std::string& left_out) {
  Params others;
  for (const auto& [name, value] : params) {
    if (name != left_out) others.set(name, value);
  }
  return others;
}

/// The cases of one subject, by size.
struct SubjectCases {
  PlannedProblem planned;
  std::map<std::int64_t, const PlannedCase*> cases;
};

void add_candidates(SubjectCases& subject, const Plan& plan) {
  TuningProblem& problem = subject.planned.problem;
  Groups<Candidate> candidates;
  std::string obstacle = "all its variants are parts";
  for (const auto& [size, planned] : subject.cases) {
    for (std::size_t i = 0; i < planned->variants.size(); ++i) {
      const Row& row = plan.rows[planned->first_row + i];
      const ChosenVariant& chosen = planned->variants[i].chosen;
      if (row.is_part) continue;
      if (row.status == Status::skipped) {
        obstacle = row.message;
        continue;
      }
      Candidate& candidate = candidates[chosen.name];
      candidate.name = chosen.name;
      candidate.variant = variant_name(*chosen.variant, parse_name<Backend>(row.backend)) +
                          (chosen.rival.label.empty() ? "" : "@" + chosen.rival.label);
      candidate.config = chosen.config;
      candidate.runs_at.resize(subject.cases.size());
      candidate.runs_at[problem.sizes.size()] = true;
    }
    problem.sizes.push_back(size);
  }
  if (candidates.size() == 0)
    throw Error("cannot tune {}: {}", printable(problem.subject.title()), printable(obstacle));
  for (auto& [name, candidate] : candidates) problem.candidates.push_back(std::move(candidate));
  // The reference may have skipped the first size.
  const std::string& first = subject.cases.begin()->second->variants.front().chosen.name;
  std::stable_partition(problem.candidates.begin(), problem.candidates.end(),
                        [&](const Candidate& own) { return own.name == first; });
}

}  // namespace

std::vector<PlannedProblem> problems_in(const Plan& plan, const TuneOptions& options) {
  const std::vector<SelectedBenchmark>& benchmarks = options.run.selection.benchmarks;
  Groups<SubjectCases> subjects;
  for (const PlannedLaunch& launch : plan.launches) {
    for (const PlannedCase& planned : launch.cases) {
      const Row& row = plan.rows[planned.first_row];
      const BenchmarkDefinition* benchmark = &find_benchmark(row.benchmark);
      const std::string axis = tuned_axis(
          *std::ranges::find(benchmarks, benchmark, &SelectedBenchmark::definition), options.axis);
      const TuningSubject subject{row.benchmark, row.backend, row.world_size,
                                  params_without(row.params, axis), axis};
      const bool is_free =
          !axis.empty() && std::ranges::find(benchmark->axes, axis, &Axis::name)->allowed.empty();
      SubjectCases& found = subjects[subject.title()];
      found.planned = {
          {.subject = subject, .takes_any_size = is_free, .most_rules = options.most_rules},
          benchmark,
          launch.world_size,
          planned.axis_values};
      found.cases[axis.empty() ? 0 : planned.axis_values.at(axis).as<std::int64_t>()] = &planned;
    }
  }
  std::vector<PlannedProblem> problems;
  for (auto& [title, subject] : subjects) {
    add_candidates(subject, plan);
    problems.push_back(std::move(subject.planned));
  }
  return problems;
}

}  // namespace ranksweep
