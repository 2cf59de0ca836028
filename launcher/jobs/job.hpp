#pragma once

#include <chrono>
#include <optional>

#include "launcher/jobs/channel.hpp"
#include "launcher/output/console.hpp"
#include "launcher/sweep/executor.hpp"
#include "launcher/sweep/spec.hpp"

namespace ranksweep {

/// The processes that carry out a job.
class Job {
 public:
  virtual ~Job() = default;

  /// The status of mpirun or of rank 0, as waitpid gives it, if that ends within `patience`.
  virtual std::optional<int> wait(std::chrono::milliseconds patience) = 0;
  /// Begins to end the ranks, unless they are borrowed; `wait` tells when they are gone.
  virtual void stop() = 0;
  /// Whether the ranks were started by someone else, and stay for the next job.
  virtual bool is_borrowed() const = 0;

  Channel channel;
};

/// What the launcher knows of a rank before it has started.
struct ExpectedRank {
  std::string host;
  /// False if its watchdog has no way to reach the launcher.
  bool can_report = true;
};

struct SupervisedJob {
  JobEnd end;
  /// The first rank that printed something.
  std::optional<int> talkative_rank;
};

/// Sends the job to its ranks, and follows their journal and states until the job is done or cannot
/// be. Only a job that is borrowed is still running afterwards.
SupervisedJob supervise(Job& job, const JobSpec& spec, const std::vector<ExpectedRank>& ranks,
                        const JobOptions& options, const SecretValues& secrets, Console& console,
                        const JobListener& listener);

}  // namespace ranksweep
