#pragma once

#include "core/spool.hpp"
#include "worker/messages/journal.hpp"
#include "worker/messages/rank_state.hpp"

// How a rank reaches the launcher: through its watchdog, which is its parent process.
namespace ranksweep {

/// Who has started the job's processes.
enum class Starter { ranksweep, mpi_launcher, torchrun };

/// Gives the rank the path of its `RankPage`. A path, since a --wrap command may close descriptors.
constexpr const char* watchdog_variable = "_RANKSWEEP_WATCHDOG";

/// The memory that a rank shares with its watchdog.
struct RankPage {
  RankState state;

  // From the watchdog.
  Starter starter = Starter::ranksweep;
  /// Its descriptors: spools for the launcher's orders and for what the rank prints, and a pipe
  /// for the journal.
  int orders = -1;
  int output = -1;
  int journal = -1;
  /// Empty for rank 0. Any other rank says this if MPI takes it for a job of its own.
  char doubt[256]{};

  // From the rank, before `state.job` changes.
  /// Inside someone else's job, the file where frames go. Empty if the launcher cannot be reached.
  char uplink[64]{};
  /// Whether that file is a relay's, and not the launcher's inbox.
  bool is_relayed = false;
  /// Whether the launcher wants all output, or only the end of it.
  bool shows_output = false;
  int job_size = 0;
  double hang_seconds = 0;
};

RankPage& map_page(const Descriptor& file);

/// How often a watchdog sends its rank's state. It is less often in a larger job, which spares
/// mpirun and the launcher.
inline std::chrono::milliseconds heartbeat_interval(int job_size) {
  return std::chrono::milliseconds(std::max(100, job_size));
}

/// The rank's end.
class RankLink {
 public:
  /// Throws unless a watchdog has started this process.
  RankLink();

  RankPage& page() { return page_; }
  /// On rank 0. Waits for the launcher's next line. It is empty once the launcher is done.
  std::string next_order();
  /// On rank 0.
  void report(const JournalRecord& record) const { journal_.write(serialize(record)); }
  /// Has the watchdog look at the page now.
  void wake_watchdog() const { journal_.write("\n"); }
  /// From now on, the watchdog takes what this process prints.
  void redirect_output() const;

 private:
  fs::path watchdog_file(int descriptor) const;

  fs::path page_path_;
  RankPage& page_;
  Spool orders_;
  std::string unread_orders_;
  Descriptor journal_;
};

}  // namespace ranksweep
