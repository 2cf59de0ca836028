// Counts how often the worker lets MPI move while it waits for the GPU.
#include <mpi.h>

#include "probes.hpp"

namespace {

int probes_made = 0;

rs::Workload long_kernel(rs::Setup& setup) {
  return {.run = [spin = setup.kernel(probe("spin_for"))](
                     rs::Step& step) { step.launch(spin, {}, std::uint64_t{50'000'000}); },
          .metrics = [](const rs::Measured&) -> std::map<std::string, double> {
            return {{"probes", probes_made}};
          }};
}

RANKSWEEP_BENCHMARK(long_kernel).kernel(probe("spin_for"));

}  // namespace

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  ++probes_made;
  return PMPI_Iprobe(source, tag, comm, flag, status);
}
