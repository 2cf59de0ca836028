#pragma once

#include <chrono>
#include <optional>

#include "launcher/output/console.hpp"
#include "launcher/sweep/executor.hpp"
#include "launcher/sweep/spec.hpp"

namespace ranksweep {

/// The hidden subcommand that makes this executable a rank.
constexpr const char* worker_command = "_worker";

/// Serves the job in the file that `arguments` name, or else those named on standard input.
int work(const std::vector<std::string>& arguments);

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
};

inline fs::path job_spec_file(const fs::path& directory) { return directory / "job.json"; }
inline fs::path node_list_file(const fs::path& directory) { return directory / "nodes"; }
inline fs::path mpirun_output_file(const fs::path& directory) { return directory / "output"; }

/// Follows the journal and the ranks' states until the job is done or cannot be. Only a job
/// that is borrowed is still running afterwards.
JobEnd supervise(Job& job, const JobSpec& spec, const JobOptions& options,
                 const SecretValues& secrets, Console& console, const JobListener& listener);

}  // namespace ranksweep
