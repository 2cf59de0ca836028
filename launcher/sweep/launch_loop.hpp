#pragma once

#include "launcher/sweep/precompile.hpp"
#include "launcher/sweep/result_collector.hpp"

namespace ranksweep {

/// Runs the launches of a plan, and launches again after each fault for the rows that are left.
class LaunchLoop {
 public:
  LaunchLoop(const RunOptions& options, const Plan& plan, Cluster& cluster,
             ResultCollector& collector, Console& console)
      : options_(options),
        plan_(plan),
        cluster_(cluster),
        collector_(collector),
        console_(console) {}

  void run(const Precompiled& kernels);
  bool has_failed_wrapper() const { return has_failed_wrapper_; }

 private:
  void fail_rows_without_kernels(const Precompiled& kernels);
  void run_launch(const PlannedLaunch& launch, std::size_t number, const KernelPaths& kernels);
  std::vector<CaseSpec> due_cases(const PlannedLaunch& launch, std::size_t number) const;
  void drop_variant_of(std::size_t broken);
  bool must_stop() const;

  const RunOptions& options_;
  const Plan& plan_;
  Cluster& cluster_;
  ResultCollector& collector_;
  Console& console_;

  bool any_job_started_ = false;
  bool has_given_up_ = false;
  bool has_failed_wrapper_ = false;
  /// Launches that could not start, or ran out of time. They are not tried again.
  std::set<const PlannedLaunch*> abandoned_;
};

}  // namespace ranksweep
