#include "launcher/sweep/launch_loop.hpp"

#include "core/errors.hpp"
#include "launcher/jobs/interruption.hpp"

namespace ranksweep {

void LaunchLoop::run(const Precompiled& kernels) {
  // Ctrl-C also ends the compilers, whose errors then say nothing of the kernels.
  if (must_stop()) return;
  fail_rows_without_kernels(kernels);
  for (std::size_t number = 0; number < options_.launches; ++number) {
    for (const PlannedLaunch& launch : plan_.launches) run_launch(launch, number, kernels.paths);
  }
}

bool LaunchLoop::must_stop() const {
  return has_given_up_ || interrupting_signal() != 0 ||
         (options_.fail_fast && collector_.has_new_broken_row());
}

void LaunchLoop::fail_rows_without_kernels(const Precompiled& kernels) {
  if (kernels.errors.empty()) return;
  for (const KernelSpec& spec : harness_kernel::all(cluster_.backend())) {
    if (const auto log = kernels.errors.find(kernel_id(spec)); log != kernels.errors.end()) {
      throw Error("{}", log->second);
    }
  }
  for (const PlannedLaunch& launch : plan_.launches) {
    for (const PlannedCase& planned : launch.cases) {
      for (std::size_t i = 0; i < planned.variants.size(); ++i) {
        for (const std::size_t kernel : planned.variants[i].kernels) {
          const auto log = kernels.errors.find(plan_.kernels[kernel].id());
          if (log != kernels.errors.end() && collector_.is_unfinished(planned.first_row + i)) {
            collector_.mark_failed(planned.first_row + i, Status::failed, log->second);
          }
        }
      }
    }
  }
}

void LaunchLoop::drop_variant_of(std::size_t broken) {
  for (const PlannedLaunch& launch : plan_.launches) {
    for (const PlannedCase& planned : launch.cases) {
      for (auto row = planned.first_row; row < planned.first_row + planned.variants.size(); ++row) {
        if (collector_.is_unfinished(row) &&
            collector_.row(row).variant == collector_.row(broken).variant)
          collector_.mark_failed(row, Status::skipped, "it broke in another case");
      }
    }
  }
}

std::vector<CaseSpec> LaunchLoop::due_cases(const PlannedLaunch& launch, std::size_t number) const {
  std::vector<CaseSpec> cases;
  for (const PlannedCase& planned : launch.cases) {
    std::vector<VariantSpec> variants;
    const Row& row = collector_.row(planned.first_row);
    for (std::size_t i = 0; i < planned.variants.size(); ++i) {
      const std::size_t index = planned.first_row + i;
      if (!collector_.is_due(index, number)) continue;
      VariantSpec variant = planned.variants[i].spec(index, cluster_.backend());
      const auto& earlier = collector_.row(index).launches;
      if (!earlier.empty()) variant.batch = earlier.front().batch;
      if (collector_.row(index).is_alone) {
        cases.push_back({row.benchmark, row.params, {std::move(variant)}});
      } else {
        variants.push_back(std::move(variant));
      }
    }
    // What a side gains from being first, in memory and in calibration, it loses in turn.
    if (options_.selection.compares_rivals && number % 2 == 1) std::ranges::reverse(variants);
    if (!variants.empty()) cases.push_back({row.benchmark, row.params, std::move(variants)});
  }
  return cases;
}

void LaunchLoop::run_launch(const PlannedLaunch& launch, std::size_t number,
                            const KernelPaths& kernels) {
  const std::string ranks = count_of(static_cast<std::size_t>(launch.world_size), "rank");
  while (!must_stop() && !abandoned_.contains(&launch)) {
    JobSpec spec{.world_size = launch.world_size,
                 .colors = launch.colors,
                 .backend = cluster_.backend(),
                 .method = options_.method,
                 .variables = launch.variables,
                 .kernels = kernels,
                 .cases = due_cases(launch, number)};
    if (spec.cases.empty()) return;
    console_.begin_stage(fmt::format(
        "running {} on {}{}", count_of(spec.cases.size(), "case"), ranks,
        options_.launches > 1 ? fmt::format(", launch {} of {}", number + 1, options_.launches)
                              : ""));

    bool has_started = false;
    bool has_results = false;
    const auto on_record = [&](JournalRecord record) {
      any_job_started_ = has_started = true;
      if (const auto* started = std::get_if<RanksStarted>(&record)) collector_.add(*started);
      if (auto* ended = std::get_if<CaseEnded>(&record)) {
        has_results = true;
        collector_.add(std::move(*ended));
      }
    };
    const auto keep_going = [&] {
      collector_.publish();
      return !must_stop();
    };
    const LaunchEnd end = cluster_.launch(std::move(spec), {on_record, keep_going});
    using enum LaunchEnd::Kind;
    if (end.kind == done && !end.message.empty()) {
      console_.note(end.message);
      has_failed_wrapper_ = true;
    }
    if (end.kind == done || end.kind == stopped) return collector_.publish();

    const bool blamed = end.row && collector_.is_due(*end.row, number);
    if (blamed) {
      const Status status = end.kind == fault  ? Status::failed
                            : end.kind == skip ? Status::skipped
                                               : Status::timeout;
      collector_.mark_failed(*end.row, status, end.message);
      console_.note(fmt::format("{}: {}", describe(collector_.row(*end.row)),
                                split(end.message, '\n').front()));
      if (options_.drops_broken_variants && is_broken(status)) drop_variant_of(*end.row);
    } else {
      const char* what = has_started ? "broke off" : "could not start";
      console_.note(fmt::format("the job of {} {}: {}", ranks,
                                end.kind == out_of_time ? "was stopped" : what, end.message));
    }
    collector_.publish();

    // Without a row to blame or a case finished, another try would end the same way.
    if (end.kind == out_of_time || (!blamed && !has_results)) abandoned_.insert(&launch);
    has_given_up_ = !cluster_.can_relaunch() || (!any_job_started_ && end.kind != out_of_time);
  }
}

}  // namespace ranksweep
