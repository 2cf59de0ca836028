#include "collectives/control.hpp"

#include <chrono>
#include <numeric>
#include <thread>

#include "collectives/mpi.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// Freeing a communicator is collective, so unwinding must not; MPI_Finalize frees these few.
std::shared_ptr<const void> held(MPI_Comm communicator) {
  return std::make_shared<const MPI_Comm>(communicator);
}

}  // namespace

Control::Control(std::shared_ptr<const void> communicator)
    : communicator_(std::move(communicator)) {
  RANKSWEEP_MPI(MPI_Comm_rank, mpi_comm(*this), &rank_);
  RANKSWEEP_MPI(MPI_Comm_size, mpi_comm(*this), &size_);
  RANKSWEEP_MPI(MPI_Comm_rank, MPI_COMM_WORLD, &job_rank_);
}

Control Control::start() {
  // Not MPI_Init_thread: the heartbeat thread makes no MPI call, and asking for thread support
  // makes Open MPI take locks in the very calls that are timed.
  RANKSWEEP_MPI(MPI_Init, nullptr, nullptr);
  RANKSWEEP_MPI(MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  return Control(held(MPI_COMM_WORLD));
}

void Control::finish() { MPI_Finalize(); }

std::string Control::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return ranksweep::split(text.data(), ',').front();
}

void Control::barrier() const {
  enter_sync_point();
  RANKSWEEP_MPI(MPI_Barrier, mpi_comm(*this));
}

std::string Control::broadcast(std::string text) const {
  enter_sync_point();
  int length = static_cast<int>(text.size());
  RANKSWEEP_MPI(MPI_Bcast, &length, 1, MPI_INT, 0, mpi_comm(*this));
  text.resize(static_cast<std::size_t>(length));
  RANKSWEEP_MPI(MPI_Bcast, text.data(), length, MPI_CHAR, 0, mpi_comm(*this));
  return text;
}

bool Control::barrier_within(std::chrono::duration<double> patience) const {
  enter_sync_point();
  MPI_Request request = MPI_REQUEST_NULL;
  RANKSWEEP_MPI(MPI_Ibarrier, mpi_comm(*this), &request);
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  for (auto nap = 20us;; nap = std::min<std::chrono::microseconds>(nap * 5 / 4, 20ms)) {
    int done = 0;
    RANKSWEEP_MPI(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
    if (done != 0 || std::chrono::steady_clock::now() - start > patience) return done != 0;
    std::this_thread::sleep_for(nap);
  }
}

std::vector<std::string> Control::collect(const std::string& text, bool on_all_ranks) const {
  const int length = static_cast<int>(text.size());
  const std::vector<int> lengths = all_gather(length);
  std::vector<int> starts(lengths.size());
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);

  const bool receives = on_all_ranks || is_root();
  std::string joined(receives ? static_cast<std::size_t>(starts.back() + lengths.back()) : 0, '\0');
  if (on_all_ranks) {
    RANKSWEEP_MPI(MPI_Allgatherv, text.data(), length, MPI_CHAR, joined.data(), lengths.data(),
                  starts.data(), MPI_CHAR, mpi_comm(*this));
  } else {
    RANKSWEEP_MPI(MPI_Gatherv, text.data(), length, MPI_CHAR, joined.data(), lengths.data(),
                  starts.data(), MPI_CHAR, 0, mpi_comm(*this));
  }
  std::vector<std::string> texts;
  for (std::size_t i = 0; receives && i < lengths.size(); ++i) {
    texts.emplace_back(joined.data() + starts[i], static_cast<std::size_t>(lengths[i]));
  }
  return texts;
}

std::vector<std::string> Control::gather(const std::string& text) const {
  return collect(text, false);
}

std::vector<std::string> Control::all_gather(const std::string& text) const {
  return collect(text, true);
}

std::vector<int> Control::all_gather(int number) const {
  enter_sync_point();
  std::vector<int> numbers(static_cast<std::size_t>(size_));
  RANKSWEEP_MPI(MPI_Allgather, &number, 1, MPI_INT, numbers.data(), 1, MPI_INT, mpi_comm(*this));
  return numbers;
}

std::string Control::first_of(const std::string& text) const {
  for (std::string& given : all_gather(text)) {
    if (!given.empty()) return std::move(given);
  }
  return "";
}

void Control::maximize(std::span<double> values) const {
  enter_sync_point();
  RANKSWEEP_MPI(MPI_Allreduce, MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                MPI_DOUBLE, MPI_MAX, mpi_comm(*this));
}

void Control::add_up(std::span<double> values) const {
  enter_sync_point();
  RANKSWEEP_MPI(MPI_Allreduce, MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                MPI_DOUBLE, MPI_SUM, mpi_comm(*this));
}

double Control::sum(double value) const {
  add_up({&value, 1});
  return value;
}

double Control::max(double value) const {
  maximize({&value, 1});
  return value;
}

void Control::make_progress() const {
  int has_message = 0;
  RANKSWEEP_MPI(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, mpi_comm(*this), &has_message,
                MPI_STATUS_IGNORE);
}

std::optional<Control> Control::first_ranks(int count) const {
  if (count == size_) return *this;
  enter_sync_point();
  MPI_Comm part = MPI_COMM_NULL;
  RANKSWEEP_MPI(MPI_Comm_split, mpi_comm(*this), rank_ < count ? 0 : MPI_UNDEFINED, rank_, &part);
  return rank_ < count ? std::optional(Control(held(part))) : std::nullopt;
}

Control Control::same_host() const {
  enter_sync_point();
  MPI_Comm part = MPI_COMM_NULL;
  RANKSWEEP_MPI(MPI_Comm_split_type, mpi_comm(*this), MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL,
                &part);
  return Control(held(part));
}

Control Control::split(int color) const {
  enter_sync_point();
  MPI_Comm part = MPI_COMM_NULL;
  RANKSWEEP_MPI(MPI_Comm_split, mpi_comm(*this), color, rank_, &part);
  Control group(held(part));
  group.counts_sync_points_ = false;
  return group;
}

}  // namespace ranksweep
