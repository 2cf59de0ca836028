#pragma once

#include <functional>
#include <set>

#include "core/axes.hpp"
#include "worker/messages/job_spec.hpp"
#include "worker/messages/journal.hpp"

namespace ranksweep {

/// The most ranks there can be, and why.
struct Capacity {
  int ranks = max_world_size;
  std::string reason = {};
};

/// How a job ended.
struct JobEnd {
  /// `skip` means that some ranks skipped a row while the others went on with it.
  enum class Kind { done, stopped, fault, skip, hang, out_of_time };

  Kind kind = Kind::done;
  /// The cause. For a job that is done, it says how a wrapper failed, if one did.
  std::string message = {};
  /// The row that the rank to blame was working on.
  std::optional<std::size_t> row = {};
  /// False if the job ended before that rank's last state arrived, so `row` may be an earlier one.
  bool is_row_certain = true;
};

struct JobListener {
  std::function<void(JournalRecord)> on_record;
  /// Called many times a second. Returning false stops the job.
  std::function<bool()> keep_going = [] { return true; };
};

/// Provides the ranks of a sweep. One executor serves any number of sweeps.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual Backend backend() const = 0;
  virtual Capacity capacity() const = 0;
  /// The architectures that kernels must be compiled for.
  virtual std::set<std::string> architectures() const = 0;
  /// The hosts, their devices and their versions.
  virtual Environment environment() const = 0;
  /// Whether there can be new ranks after a job has broken off.
  virtual bool can_relaunch() const = 0;

  /// Runs the job's cases on `spec.world_size` ranks, and returns when the job has ended.
  virtual JobEnd run_job(JobSpec spec, const JobListener& listener) = 0;
};

}  // namespace ranksweep
