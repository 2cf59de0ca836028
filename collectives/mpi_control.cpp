#include <numeric>
#include <thread>

#include "collectives/mpi.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// It never frees its communicator: that is collective, which unwinding must not be. MPI_Finalize
/// frees these few.
struct MpiTransport final : Transport {
  explicit MpiTransport(MPI_Comm ranks) : comm(ranks) {
    RANKSWEEP_MPI(MPI_Comm_rank, comm, &rank);
    RANKSWEEP_MPI(MPI_Comm_size, comm, &size);
  }

  void barrier() override { RANKSWEEP_MPI(MPI_Barrier, comm); }

  bool barrier_within(std::chrono::duration<double> timeout) override {
    MPI_Request request = MPI_REQUEST_NULL;
    RANKSWEEP_MPI(MPI_Ibarrier, comm, &request);
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    for (auto nap = 20us;; nap = std::min<std::chrono::microseconds>(nap * 5 / 4, 20ms)) {
      int done = 0;
      RANKSWEEP_MPI(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
      if (done != 0 || std::chrono::steady_clock::now() - start > timeout) return done != 0;
      std::this_thread::sleep_for(nap);
    }
  }

  std::string broadcast(std::string text) override {
    int length = static_cast<int>(text.size());
    RANKSWEEP_MPI(MPI_Bcast, &length, 1, MPI_INT, 0, comm);
    text.resize(static_cast<std::size_t>(length));
    RANKSWEEP_MPI(MPI_Bcast, text.data(), length, MPI_CHAR, 0, comm);
    return text;
  }

  std::vector<std::string> gather(const std::string& text, bool to_all) override {
    const int length = static_cast<int>(text.size());
    std::vector<int> lengths(static_cast<std::size_t>(size));
    RANKSWEEP_MPI(MPI_Allgather, &length, 1, MPI_INT, lengths.data(), 1, MPI_INT, comm);
    std::vector<int> starts(lengths.size());
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);

    const bool receives = to_all || rank == 0;
    std::string joined(receives ? std::size_t(starts.back() + lengths.back()) : 0, '\0');
    if (to_all) {
      RANKSWEEP_MPI(MPI_Allgatherv, text.data(), length, MPI_CHAR, joined.data(), lengths.data(),
                    starts.data(), MPI_CHAR, comm);
    } else {
      RANKSWEEP_MPI(MPI_Gatherv, text.data(), length, MPI_CHAR, joined.data(), lengths.data(),
                    starts.data(), MPI_CHAR, 0, comm);
    }
    std::vector<std::string> texts;
    for (std::size_t i = 0; receives && i < lengths.size(); ++i)
      texts.emplace_back(joined.data() + starts[i], static_cast<std::size_t>(lengths[i]));
    return texts;
  }

  void all_reduce(std::span<double> values, Reduction reduction) override {
    RANKSWEEP_MPI(MPI_Allreduce, MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                  MPI_DOUBLE, reduction == Reduction::max ? MPI_MAX : MPI_SUM, comm);
  }

  std::shared_ptr<Transport> split(int color) override {
    MPI_Comm part = MPI_COMM_NULL;
    RANKSWEEP_MPI(MPI_Comm_split, comm, color, rank, &part);
    return std::make_shared<MpiTransport>(part);
  }

  std::shared_ptr<Transport> same_host() override {
    MPI_Comm part = MPI_COMM_NULL;
    RANKSWEEP_MPI(MPI_Comm_split_type, comm, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &part);
    return std::make_shared<MpiTransport>(part);
  }

  void make_progress() override {
    int has_message = 0;
    RANKSWEEP_MPI(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &has_message, MPI_STATUS_IGNORE);
  }

  MPI_Comm comm;
};

}  // namespace

MPI_Comm mpi_comm(const Control& control) {
  if (const auto* mpi = dynamic_cast<const MpiTransport*>(&control.transport())) return mpi->comm;
  throw Error("this needs MPI, and these ranks were started without it");
}

bool Control::has_mpi() const { return dynamic_cast<const MpiTransport*>(&transport()) != nullptr; }

Control Control::start_mpi(bool with_threads) {
  int provided = 0;
  RANKSWEEP_MPI(MPI_Init_thread, nullptr, nullptr,
                with_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  RANKSWEEP_MPI(MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  return Control(std::make_shared<MpiTransport>(MPI_COMM_WORLD));
}

void Control::finish_mpi() { MPI_Finalize(); }

std::string Control::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return ranksweep::split(text.data(), ',').front();
}

}  // namespace ranksweep
