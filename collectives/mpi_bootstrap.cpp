#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <deque>
#include <map>
#include <thread>

#include "collectives/bootstrap.hpp"
#include "collectives/mpi.hpp"
#include "core/spool.hpp"

namespace ranksweep {
namespace {

using namespace std::chrono_literals;

/// Open MPI does not use a UCX that was built without threads, as in some versions of HPC-X, once
/// threads are asked for. It then takes a slower network, or does not start.
bool ucx_allows_threads() {
  void* library = dlopen("libucp.so.0", RTLD_LAZY);
  if (library == nullptr) return true;
  // ucp_lib_attr_t, with the field max_thread_level, whose value 2 is UCS_THREAD_MODE_MULTI.
  struct Attributes {
    std::uint64_t field_mask = 1;
    int max_thread_level = 0;
  } attributes;
  const auto query =
      reinterpret_cast<std::int8_t (*)(Attributes*)>(dlsym(library, "ucp_lib_query"));
  return query != nullptr && query(&attributes) == 0 && attributes.max_thread_level == 2;
}

class MpiBootstrap final : public Bootstrap {
 public:
  explicit MpiBootstrap(bool with_threads) : control_(Control::start_mpi(with_threads)) {}

  Control control() const override { return control_; }

  fs::path open_relay(const fs::path& inbox, double patience) override {
    int level = MPI_THREAD_SINGLE;
    RANKSWEEP_MPI(MPI_Query_thread, &level);
    if (!control_.all(level == MPI_THREAD_MULTIPLE)) return {};
    RANKSWEEP_MPI(MPI_Comm_dup, mpi_comm(control_), &comm_);
    courier_ = std::jthread([=, this](const std::stop_token& stop) {
      if (control_.is_root()) return collect(Descriptor(inbox, O_WRONLY | O_APPEND), stop);
      while (!stop.stop_requested()) {
        if (!deliver(outbox_.take_lines(), patience)) _exit(exit_status::bad_result);
        std::this_thread::sleep_for(100ms);
      }
    });
    return control_.is_root() ? inbox : outbox_.file().path();
  }

  void finish() override {
    if (courier_.joinable()) {
      // Rank 0 must collect until the others have sent their last.
      if (!control_.is_root()) courier_ = {};
      control_.barrier_within();
      courier_ = {};
    }
    Control::finish_mpi();
  }

 private:
  /// A synchronous send, even of nothing, shows whether rank 0 is still there. Naps are counted and
  /// not timed, so that a job may be suspended.
  bool deliver(const std::string& lines, double patience) const {
    MPI_Request request = MPI_REQUEST_NULL;
    int status =
        MPI_Issend(lines.data(), static_cast<int>(lines.size()), MPI_CHAR, 0, 0, comm_, &request);
    for (auto waited = 0ms; status == MPI_SUCCESS && waited < patience * 1s; waited += 20ms) {
      std::this_thread::sleep_for(20ms);
      int is_done = 0;
      status = MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
      if (is_done != 0) return status == MPI_SUCCESS;
    }
    return false;  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): the process ends.
  }

  /// No receive blocks, since its sender may be gone. A sender has one message on its way at most,
  /// but may start the next before this side has seen the end of it, so each is taken in turn.
  void collect(const Descriptor& inbox, const std::stop_token& stop) const {
    struct Arrival {
      MPI_Request request = MPI_REQUEST_NULL;
      std::string lines;
    };
    std::map<int, std::deque<Arrival>> by_rank;
    for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
      MPI_Status status{};
      for (int found = 0;
           MPI_Iprobe(MPI_ANY_SOURCE, 0, comm_, &found, &status) == MPI_SUCCESS && found != 0;) {
        int size = 0;
        MPI_Get_count(&status, MPI_CHAR, &size);
        Arrival& arrival = by_rank[status.MPI_SOURCE].emplace_back();
        arrival.lines.resize(static_cast<std::size_t>(size));
        MPI_Irecv(arrival.lines.data(), size, MPI_CHAR, status.MPI_SOURCE, 0, comm_,
                  &arrival.request);
      }
      for (auto& [rank, arrivals] : by_rank) {
        for (int is_done = 0; !arrivals.empty(); arrivals.pop_front()) {
          if (MPI_Test(&arrivals.front().request, &is_done, MPI_STATUS_IGNORE) != MPI_SUCCESS ||
              is_done == 0)
            break;
          inbox.write(arrivals.front().lines);
        }
      }
    }
  }

  Control control_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  Spool outbox_;
  std::jthread courier_;
};

}  // namespace

std::unique_ptr<Bootstrap> join_mpi_job(bool wants_relay) {
  return std::make_unique<MpiBootstrap>(wants_relay && ucx_allows_threads());
}

}  // namespace ranksweep
