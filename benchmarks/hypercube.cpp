// An all-gather out of pairwise exchanges, as in nccl-tests.
#include <bit>

#include "collective_case.hpp"

namespace builtin {
namespace {

rs::Workload hypercube(rs::Setup& setup) {
  const CollectiveBuffers buffers(setup, rs::Collective::all_gather);
  const int rank = setup.rank();
  const int ranks = setup.world_size();
  // The `held` blocks that `owner` has before a step.
  const auto blocks = [=](int owner, int held) {
    const std::size_t count = buffers.call.count;
    return buffers.receive.slice(std::size_t(owner / held * held) * count,
                                 std::size_t(held) * count);
  };
  return {.run =
              [=, in_place = is_in_place(setup)](rs::Step& step) {
                if (!in_place) step.copy(buffers.send, blocks(rank, 1));
                for (int held = 1; held < ranks; held *= 2) {
                  const int peer = rank ^ held;
                  step.exchange({{peer, blocks(rank, held)}}, {{peer, blocks(peer, held)}});
                }
              },
          .work = {.bytes = buffers.send.bytes() * std::size_t(ranks - 1), .bus_factor = 1}};
}

std::string why_no_hypercube(const rs::Case& what) {
  return std::has_single_bit(unsigned(what.world_size()))
             ? ""
             : "the number of ranks must be a power of two";
}

[[maybe_unused]] const rs::Benchmark hypercube_benchmark =
    register_cases("hypercube", rs::Collective::all_gather,
                   "an all-gather in which pairs of ranks swap all that they hold")
        .skip_if(why_no_hypercube)
        .variant(rs::library_variant, hypercube);

}  // namespace
}  // namespace builtin
