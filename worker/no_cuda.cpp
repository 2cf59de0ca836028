#include "kernels/backends.hpp"
#include "worker/probes.hpp"

namespace ranksweep {

std::unique_ptr<Probes> make_cuda_probes(const Gpu& /*gpu*/, int /*own_processes*/,
                                         bool /*for_tracing*/) {
  refuse_cuda();
}

}  // namespace ranksweep
