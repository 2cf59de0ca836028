#pragma once

#include "launcher/jobs/job.hpp"
#include "launcher/jobs/watchdog.hpp"

namespace ranksweep {

struct RankInfo {
  int rank;
  int size;
  /// The variable that gave the rank.
  const char* source;
  Starter starter = Starter::mpi_launcher;
};

/// Nothing unless mpirun, srun or torchrun started this process as a rank. Throws if another
/// launcher started it as one of several tasks.
std::optional<RankInfo> enclosing_rank_info();

/// For a command that starts one launch after another.
void refuse_inside_job(std::string_view command);

/// All but rank 0 of someone else's job become watchdogs. `output` is their standard output.
[[noreturn]] void serve_as_other_rank(const RankInfo& info, int output);

/// Before MPI starts. Spinning ranks that outnumber the cores slow each other a hundredfold.
void yield_if_oversubscribed();

/// A job that someone else started, seen from its rank 0. That process acts as the launcher and
/// leaves the rank's work to a child, so that it outlives a crash and can report it.
class EnclosingJob final : public Job {
 public:
  EnclosingJob(const RankInfo& info, int output);
  EnclosingJob(const EnclosingJob&) = delete;
  EnclosingJob& operator=(const EnclosingJob&) = delete;
  /// Lets idle ranks finish. Busy ones are left to end with this process.
  ~EnclosingJob() override;

  int size() const { return info_.size; }
  const RankInfo& info() const { return info_; }
  /// Tells the job how its ranks reach this process.
  void begin(JobSpec& spec);
  void note_job_done() { is_busy_ = false; }

  std::optional<int> wait(std::chrono::milliseconds patience) override;
  /// Ending a rank would have the job's mpirun kill this process before it has reported.
  void stop() override {}
  bool is_borrowed() const override { return true; }

 private:
  RankInfo info_;
  std::uint64_t jobs_ = 0;
  pid_t rank_0_;
  bool is_busy_ = false;
  std::optional<int> status_;
};

}  // namespace ranksweep
