#include "core/errors.hpp"
#include "kernels/backends.hpp"

namespace ranksweep {

void refuse_cuda() {
  throw Error(
      "this build has no CUDA back end: set CUDA_HOME and NCCL_HOME to where cuda.h, nvrtc.h, "
      "cupti.h and nccl.h are, and build afresh");
}

std::unique_ptr<Compiler> make_cuda_compiler() { refuse_cuda(); }
std::unique_ptr<Device> make_cuda_device(int /*ordinal*/) { refuse_cuda(); }
void find_gpus(Machine& /*machine*/) { refuse_cuda(); }

}  // namespace ranksweep
