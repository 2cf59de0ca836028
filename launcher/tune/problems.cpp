#include <algorithm>

#include "analysis/groups.hpp"
#include "analysis/report/display.hpp"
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

void add_candidates(SubjectCases& subject, const Sweep& sweep) {
  TuningProblem& problem = subject.planned.problem;
  Groups<Candidate> candidates;
  std::string skip_reason = "all its variants are parts";
  for (const auto& [size, planned] : subject.cases) {
    for (std::size_t i = planned->rows.first; i < planned->rows.end(); ++i) {
      const Row& row = sweep.results().rows[i];
      const ChosenVariant& chosen = sweep.plan().variants[i].chosen;
      if (row.is_part) continue;
      if (row.status == Status::skipped) {
        skip_reason = row.message;
        continue;
      }
      Candidate& candidate = candidates[chosen.id.text()];
      candidate.id = chosen.id;
      candidate.config = chosen.config;
      candidate.runs_at.resize(subject.cases.size());
      candidate.runs_at[problem.sizes.size()] = true;
    }
    problem.sizes.push_back(size);
  }
  if (candidates.size() == 0)
    throw Error("cannot tune {}: {}", printable(problem.subject.title()), printable(skip_reason));
  for (auto& [name, candidate] : candidates) problem.candidates.push_back(std::move(candidate));
  // The reference may have skipped the first size.
  const std::string first =
      sweep.plan().variants[subject.cases.begin()->second->rows.first].chosen.id.text();
  std::stable_partition(problem.candidates.begin(), problem.candidates.end(),
                        [&](const Candidate& candidate) { return candidate.name() == first; });
}

}  // namespace

Selection PlannedProblem::select(Selection whole, const std::vector<Trial>& trials) const {
  whole.world_sizes = {job_size};
  whole.benchmarks = {*benchmark};
  for (const auto& [size, candidates] : trials) {
    ListedCase& listed = whole.benchmarks[0].listed_cases.emplace_back(ListedCase{axis_values});
    if (!problem.subject.axis.empty()) listed.axis_values.set(problem.subject.axis, size);
    for (const std::size_t candidate : candidates)
      listed.variants.push_back(problem.candidates[candidate].id);
  }
  return whole;
}

bool PlannedProblem::accepts(std::size_t candidate, SizeRange range, const Selection& whole,
                             const Executor& executor, Console& console) const {
  std::vector<Trial> trials;
  const auto add = [&](std::int64_t size) {
    if (size >= range.from && size <= range.to) trials.push_back({size, {candidate}});
  };
  const std::vector<Axis>& axes = benchmark->definition->axes;
  for (const Value& value : std::ranges::find(axes, problem.subject.axis, &Axis::name)->allowed) {
    if (const auto* size = std::get_if<std::int64_t>(&value.storage())) add(*size);
  }
  if (problem.takes_any_size) std::ranges::for_each(probe_sizes(range), add);
  if (trials.empty()) return true;
  try {
    const std::vector<Row> rows =
        make_plan(select(whole, trials), executor.backend(), executor.capacity(), console).second;
    return std::ranges::all_of(rows, [](const Row& row) { return row.status == Status::planned; });
  } catch (const std::exception&) {
    // The benchmark's `normalize` may throw for a size that it does not take.
    return false;
  }
}

std::vector<PlannedProblem> problems_in(const Sweep& sweep, const TuneOptions& options) {
  const std::vector<SelectedBenchmark>& benchmarks = options.spec.selection.benchmarks;
  Groups<SubjectCases> subjects;
  for (const PlannedCase& planned : sweep.plan().cases) {
    const Row& row = sweep.results().rows[planned.rows.first];
    const BenchmarkDefinition* benchmark = &find_benchmark(row.benchmark);
    const SelectedBenchmark& selected =
        *std::ranges::find(benchmarks, benchmark, &SelectedBenchmark::definition);
    const std::string axis = tuned_axis(selected, options.axis);
    const TuningSubject subject{row.benchmark, row.backend, row.world_size,
                                params_without(row.params, axis), axis};
    const bool is_free =
        !axis.empty() && std::ranges::find(benchmark->axes, axis, &Axis::name)->allowed.empty();
    SubjectCases& found = subjects[subject.title()];
    found.planned = {
        {.subject = subject, .takes_any_size = is_free, .most_rules = options.most_rules},
        &selected,
        sweep.plan().jobs[planned.job].world_size,
        planned.axis_values};
    found.cases[axis.empty() ? 0 : planned.axis_values.at(axis).as<std::int64_t>()] = &planned;
  }
  std::vector<PlannedProblem> problems;
  for (auto& [title, subject] : subjects) {
    add_candidates(subject, sweep);
    problems.push_back(std::move(subject.planned));
  }
  return problems;
}

}  // namespace ranksweep
