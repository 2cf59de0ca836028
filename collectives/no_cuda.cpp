#include "collectives/arena.hpp"
#include "collectives/library.hpp"
#include "kernels/backends.hpp"

namespace ranksweep {

std::string nccl_version(const std::string& /*path*/) { refuse_cuda(); }
std::string try_nccl(const std::string& /*path*/) { refuse_cuda(); }

std::unique_ptr<Library> open_nccl(const std::string& /*path*/, const std::string& /*architecture*/,
                                   NcclLogging /*logging*/, const std::string& /*algorithm*/) {
  refuse_cuda();
}

Arena allocate_cuda_ipc(const Control& /*control*/, Device& /*device*/, Stream& /*stream*/,
                        std::size_t /*bytes*/) {
  refuse_cuda();
}

}  // namespace ranksweep
