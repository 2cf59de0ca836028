#include <algorithm>

#include "collectives/arena.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "kernels/cuda/driver.hpp"

namespace ranksweep {
namespace {

/// Runs a local step that may fail, and returns the first rank's failure on all ranks.
std::string first_problem(const Control& control, const std::function<void()>& step) {
  std::string problem;
  try {
    step();
  } catch (const Error& error) {
    problem = fmt::format("no peer access from rank {}: {}", control.job_rank(), error.what());
  }
  return control.first_of(problem);
}

/// Some systems map a peer's memory and then lose what is written to it.
std::string test_writes(const Control& control, Stream& stream,
                        const std::vector<std::byte*>& blocks) {
  constexpr std::uint8_t mark = 0x5a;
  std::byte* own = blocks[static_cast<std::size_t>(control.rank())];
  stream.set(own, 0, blocks.size());
  stream.set(own + control.rank(), mark, 1);
  stream.wait();
  control.barrier();
  std::string problem = first_problem(control, [&] {
    for (std::byte* block : blocks) {
      if (block != own) stream.copy(block + control.rank(), own + control.rank(), 1);
    }
    stream.wait();
  });
  if (!problem.empty()) return problem;
  return first_problem(control, [&] {
    std::vector<std::uint8_t> marks(blocks.size());
    stream.download(marks.data(), own, marks.size());
    if (marks != std::vector(marks.size(), mark)) throw Error("a peer's write did not arrive");
  });
}

}  // namespace

Arena allocate_cuda_ipc(const Control& control, Device& device, Stream& stream, std::size_t bytes) {
  // A smaller allocation shares its block with others, and the whole block would be exported.
  constexpr std::size_t granule = std::size_t{2} << 20;
  Memory own = device.allocate((bytes + granule - 1) / granule * granule);
  if (!control.all(own != nullptr)) {
    return {.problem = fmt::format("cannot allocate {} on a GPU",
                                   format_rough_size(static_cast<double>(bytes))),
            .lacked_space = true};
  }

  std::vector<std::byte*> blocks(static_cast<std::size_t>(control.size()));
  blocks[static_cast<std::size_t>(control.rank())] = own.get();
  CUipcMemHandle handle{};
  std::string problem = first_problem(control, [&] {
    if (blocks.size() > 1) RANKSWEEP_CUDA(cuIpcGetMemHandle, &handle, device_address(own.get()));
  });
  const std::vector<std::string> handles = control.all_gather({handle.reserved, sizeof handle});

  std::vector<CUdeviceptr> imports;
  const auto open_peers = [&] {
    for (std::size_t peer = 0; peer < blocks.size(); ++peer) {
      // A process cannot open its own handle.
      if (blocks[peer] != nullptr) continue;
      handles[peer].copy(handle.reserved, sizeof handle);
      CUdeviceptr address = 0;
      RANKSWEEP_CUDA(cuIpcOpenMemHandle, &address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
      imports.push_back(address);
      blocks[peer] = reinterpret_cast<std::byte*>(address);
    }
  };
  if (problem.empty()) problem = first_problem(control, open_peers);
  if (problem.empty()) problem = test_writes(control, stream, blocks);

  auto release = [control, imports, own = std::move(own)]() mutable {
    control.barrier();
    for (const CUdeviceptr address : imports) RANKSWEEP_CUDA(cuIpcCloseMemHandle, address);
    // Freeing what a peer still has open is undefined.
    control.barrier();
    own.reset();
  };
  if (problem.empty()) return {.blocks = std::move(blocks), .release = std::move(release)};
  release();
  return {.problem = std::move(problem)};
}

}  // namespace ranksweep
