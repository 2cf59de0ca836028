#pragma once

#include "launcher/sweep/precompile.hpp"
#include "launcher/sweep/result_collector.hpp"

namespace ranksweep {

/// Runs each job of a plan once for each launch. After a fault it starts the job again, for the
/// rows that are left.
class LaunchLoop {
 public:
  LaunchLoop(const SweepSpec& spec, const Plan& plan, Executor& executor,
             ResultCollector& collector, Console& console)
      : spec_(spec), plan_(plan), executor_(executor), collector_(collector), console_(console) {}

  void run(const Precompiled& kernels);
  bool has_failed_wrapper() const { return has_failed_wrapper_; }
  const std::string& job_error() const { return job_error_; }

 private:
  void fail_rows_without_kernels(const Precompiled& kernels);
  void run_job(const PlannedJob& job, std::size_t launch, const KernelPaths& kernels);
  std::vector<CaseSpec> due_cases(const PlannedJob& job, std::size_t launch) const;
  void drop_variant_of(std::size_t broken);
  bool must_stop() const;

  const SweepSpec& spec_;
  const Plan& plan_;
  Executor& executor_;
  ResultCollector& collector_;
  Console& console_;

  bool any_job_started_ = false;
  bool has_given_up_ = false;
  bool has_failed_wrapper_ = false;
  std::string job_error_;
  /// Jobs that could not start, or ran out of time. They are not tried again.
  std::set<const PlannedJob*> abandoned_;
};

}  // namespace ranksweep
