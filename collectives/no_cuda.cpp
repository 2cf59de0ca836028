#include "collectives/communicator.hpp"
#include "collectives/peer_memory.hpp"
#include "kernels/backends.hpp"

namespace ranksweep {

std::string nccl_version(const std::string& /*path*/) { refuse_cuda(); }

std::unique_ptr<Communicator> make_nccl_communicator(const Control& /*control*/, Device& /*device*/,
                                                     const std::string& /*architecture*/,
                                                     const std::string& /*path*/) {
  refuse_cuda();
}

PeerMemory allocate_cuda_ipc(const Control& /*control*/, Device& /*device*/,
                             std::size_t /*bytes*/) {
  refuse_cuda();
}

}  // namespace ranksweep
