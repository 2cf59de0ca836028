#include "collectives/arena.hpp"
#include "collectives/mpi.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace ranksweep {

Arena allocate_shared_window(const Control& control, std::size_t bytes, int ranks_on_host) {
  // Open MPI 4 aligns a window to only 8 bytes.
  constexpr std::size_t page = 4096;
  const std::size_t padded = bytes + page;

  // Without the space, only rank 0 would hear of it and the others would hang.
  const fs::path backing = variable("OMPI_MCA_osc_sm_backing_directory").value_or("/dev/shm");
  std::error_code ignored;
  const double space = control.min(static_cast<double>(fs::space(backing, ignored).available));
  const double needed = static_cast<double>(padded + page) * ranks_on_host;
  if (needed > 0.9 * space) {
    return {.problem = fmt::format("needs {} of shared memory (/dev/shm), and {} is free",
                                   format_rough_size(needed), format_rough_size(space)),
            .lacked_space = true};
  }

  control.enter_sync_point();
  MPI_Win window = MPI_WIN_NULL;
  void* start = nullptr;
  RANKSWEEP_MPI(MPI_Win_allocate_shared, static_cast<MPI_Aint>(padded), 1, MPI_INFO_NULL,
                mpi_comm(control), &start, &window);
  Arena memory{.release = [control, window]() mutable {
    control.enter_sync_point();
    RANKSWEEP_MPI(MPI_Win_free, &window);
  }};
  for (int rank = 0; rank < control.size(); ++rank) {
    MPI_Aint size = 0;
    int unit = 0;
    RANKSWEEP_MPI(MPI_Win_shared_query, window, rank, &size, &unit, static_cast<void*>(&start));
    std::size_t room = padded;
    memory.blocks.push_back(static_cast<std::byte*>(std::align(page, bytes, start, room)));
  }
  return memory;
}

}  // namespace ranksweep
