#pragma once

#include <functional>

#include "launcher/console.hpp"
#include "launcher/jobs/job.hpp"
#include "worker/messages/journal.hpp"

namespace ranksweep {

/// How a launch ended.
struct LaunchEnd {
  /// `skip`: some ranks skipped a row while the others went on with it.
  enum class Kind { done, stopped, fault, skip, hang, out_of_time };

  Kind kind = Kind::done;
  /// Of a launch that is done: how a wrapper failed, if one did.
  std::string message = {};
  /// The row that the rank to blame was working on.
  std::optional<std::size_t> row = {};
};

struct LaunchListener {
  std::function<void(JournalRecord)> on_record;
  /// Called many times a second. False stops the launch.
  std::function<bool()> keep_going = [] { return true; };
};

/// Follows the journal and the ranks' states until the job is done or cannot be. Only a job
/// that is borrowed is still running afterwards.
LaunchEnd supervise(Job& job, const JobSpec& spec, const JobOptions& options, Console& console,
                    const LaunchListener& listener);

}  // namespace ranksweep
