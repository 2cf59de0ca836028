#pragma once

#include "launcher/jobs/job.hpp"
#include "launcher/output/console.hpp"
#include "launcher/sweep/executor.hpp"

namespace ranksweep {

/// Follows the journal and the ranks' states until the job is done or cannot be. Only a job
/// that is borrowed is still running afterwards.
JobEnd supervise(Job& job, const JobSpec& spec, const JobOptions& options,
                 const SecretValues& secrets, Console& console, const JobListener& listener);

}  // namespace ranksweep
