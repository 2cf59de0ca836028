#include "kernels/backends.hpp"
#include "worker/resources/monitor.hpp"

namespace ranksweep {

std::unique_ptr<Monitor> make_cuda_monitor(const Gpu& /*gpu*/, int /*own_processes*/,
                                           bool /*for_tracing*/) {
  refuse_cuda();
}

}  // namespace ranksweep
