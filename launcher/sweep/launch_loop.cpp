#include "launcher/sweep/launch_loop.hpp"

#include "core/errors.hpp"
#include "core/process.hpp"

namespace ranksweep {
namespace {

class LaunchLoop {
 public:
  LaunchLoop(const SweepSpec& spec, const Plan& plan, Executor& executor,
             ResultCollector& collector, Console& console)
      : spec_(spec), plan_(plan), executor_(executor), collector_(collector), console_(console) {}

  JobErrors run(const Precompiled& kernels) {
    // Ctrl-C also ends the compilers, whose errors then say nothing of the kernels.
    if (must_stop()) return {};
    fail_rows_without_kernels(kernels);
    const std::size_t launches = spec_.spread == Spread::passes ? 1 : spec_.most_repeats();
    for (std::size_t launch = 0; launch < launches; ++launch) {
      for (const PlannedJob& job : plan_.jobs) run_job(job, launch, kernels.paths);
    }
    return errors_;
  }

 private:
  bool must_stop() const {
    return has_given_up_ || interrupting_signal() != 0 ||
           (spec_.on_failure == OnFailure::stop && collector_.has_new_broken_row());
  }

  void fail_rows_without_kernels(const Precompiled& kernels) {
    if (kernels.errors.empty()) return;
    for (const KernelSpec& spec : harness_kernel::all(executor_.backend())) {
      if (const auto log = kernels.errors.find(kernel_id(spec)); log != kernels.errors.end()) {
        throw Error("{}", log->second);
      }
    }
    for (std::size_t row = 0; row < plan_.variants.size(); ++row) {
      for (const std::size_t kernel : plan_.variants[row].kernels) {
        const auto log = kernels.errors.find(plan_.kernels[kernel].id());
        if (log != kernels.errors.end() && collector_.is_unfinished(row))
          collector_.mark_failed(row, Status::failed, log->second);
      }
    }
  }

  void drop_variant_of(std::size_t broken) {
    for (std::size_t row = 0; row < plan_.variants.size(); ++row) {
      if (collector_.is_unfinished(row) &&
          collector_.row(row).variant_text() == collector_.row(broken).variant_text())
        collector_.mark_failed(row, Status::skipped, "it broke in another case");
    }
  }

  bool is_due(std::size_t row, std::size_t repeat) const {
    return lacks_repeats(collector_.row(row), std::min(repeat + 1, collector_.repeats_due(row)));
  }

  /// Adds the case's variants that lack their launch or pass number `repeat`.
  void add_due_variants(std::vector<CaseSpec>& cases, CaseRows rows, std::size_t repeat) const {
    const Row& first = collector_.row(rows.first);
    CaseSpec together{first.benchmark, first.params, {}, repeat};
    for (std::size_t index = rows.first; index < rows.end(); ++index) {
      if (!is_due(index, repeat)) continue;
      const Row& row = collector_.row(index);
      VariantSpec variant = plan_.variants[index].spec(index);
      if (!row.launches.empty()) variant.batch = row.launches.front().batch;
      variant.has_passed = !spec_.repeats_whole_check && row.check == Check::passed;
      if (row.is_alone) {
        cases.push_back({row.benchmark, row.params, {std::move(variant)}, repeat});
      } else {
        together.variants.push_back(std::move(variant));
      }
    }
    if (spec_.order == VariantOrder::alternating && repeat % 2 == 1)
      std::ranges::reverse(together.variants);
    if (!together.variants.empty()) cases.push_back(std::move(together));
  }

  /// A launch with passes makes all the repeats, and any other launch makes one.
  std::size_t last_repeat_of(std::size_t launch) const {
    return spec_.spread == Spread::passes ? spec_.most_repeats() - 1 : launch;
  }

  std::vector<CaseSpec> due_cases(const PlannedJob& job, std::size_t launch) const {
    std::vector<CaseSpec> cases;
    for (std::size_t repeat = launch; repeat <= last_repeat_of(launch); ++repeat) {
      for (const std::size_t index : job.cases)
        add_due_variants(cases, plan_.cases[index].rows, repeat);
    }
    return cases;
  }

  std::string describe_launch(std::size_t launch) const {
    if (spec_.spread == Spread::passes) return fmt::format(", in {} passes", spec_.least_repeats());
    if (launch >= spec_.least_repeats())
      return fmt::format(", extra launch {}, since no variant has won yet", launch + 1);
    return spec_.least_repeats() > 1
               ? fmt::format(", launch {} of {}", launch + 1, spec_.least_repeats())
               : "";
  }

  void run_job(const PlannedJob& job, std::size_t launch, const KernelPaths& kernels) {
    const std::string ranks = count_of(static_cast<std::size_t>(job.world_size), "rank");
    while (!must_stop() && !abandoned_.contains(&job)) {
      JobSpec spec{.world_size = job.world_size,
                   .colors = job.colors,
                   .backend = executor_.backend(),
                   .method = spec_.method,
                   .time_shares = spec_.spread == Spread::none ? 1 : spec_.most_repeats(),
                   .variables = job.variables,
                   .kernels = kernels,
                   .cases = due_cases(job, launch)};
      if (spec.cases.empty()) return;
      const auto cases =
          std::ranges::count(spec.cases, spec.cases.back().repeat, &CaseSpec::repeat);
      console_.begin_stage(fmt::format("running {} on {}{}", count_of(std::size_t(cases), "case"),
                                       ranks, describe_launch(launch)));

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
      const JobEnd end = executor_.run_job(std::move(spec), {on_record, keep_going});
      using enum JobEnd::Kind;
      if (end.kind == done && !end.message.empty()) {
        console_.note(end.message);
        errors_.has_failed_wrapper = true;
      }
      if (end.kind == done || end.kind == stopped) return collector_.publish();

      const bool is_suspect = end.row && is_due(*end.row, last_repeat_of(launch));
      const bool tries_again = is_suspect && !end.is_row_certain && executor_.can_relaunch() &&
                               tried_again_.insert(*end.row).second;
      const bool blamed = is_suspect && !tries_again;
      if (blamed) {
        const Status status = end.kind == fault  ? Status::failed
                              : end.kind == skip ? Status::skipped
                                                 : Status::timeout;
        collector_.mark_failed(*end.row, status, end.message);
        console_.note(fmt::format("{}: {}", describe(collector_.row(*end.row)),
                                  split(end.message, '\n').front()));
        if (spec_.on_failure == OnFailure::drop_variant && is_broken(status))
          drop_variant_of(*end.row);
      } else {
        const char* what = has_started ? "broke off" : "could not start";
        const std::string error =
            fmt::format("the job of {} {}: {}", ranks,
                        end.kind == out_of_time ? "was stopped" : what, end.message);
        console_.note(error);
        if (errors_.first.empty()) errors_.first = error;
      }
      collector_.publish();

      // Without a row to blame or a case finished, another try would end the same way.
      if (end.kind == out_of_time || (!is_suspect && !has_results)) abandoned_.insert(&job);
      has_given_up_ = !executor_.can_relaunch() || (!any_job_started_ && end.kind != out_of_time);
    }
  }

  const SweepSpec& spec_;
  const Plan& plan_;
  Executor& executor_;
  ResultCollector& collector_;
  Console& console_;

  bool any_job_started_ = false;
  bool has_given_up_ = false;
  JobErrors errors_;
  /// Jobs that could not start, or ran out of time. They are not tried again.
  std::set<const PlannedJob*> abandoned_;
  /// Rows that were suspected of a fault on old evidence, and got one more job.
  std::set<std::size_t> tried_again_;
};

}  // namespace

JobErrors run_launches(const SweepSpec& spec, const Plan& plan, const Precompiled& kernels,
                       Executor& executor, ResultCollector& collector, Console& console) {
  return LaunchLoop(spec, plan, executor, collector, console).run(kernels);
}

}  // namespace ranksweep
