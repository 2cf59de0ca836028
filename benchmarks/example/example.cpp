// Averages a buffer over all ranks: the library's all-reduce against a kernel of our own.
#include <ranksweep/ranksweep.hpp>

namespace rs = ranksweep;
using namespace rs::literals;

struct Problem {
  rs::Buffer input;
  rs::Buffer mean;
  rs::Work work;
};

static Problem declare(rs::Setup& setup) {
  const auto count = setup.param<std::size_t>("bytes") / sizeof(float);
  const auto input = setup.input<float>(count);
  const auto mean = setup.output<float>(count);
  setup.expect(mean,
               [=](const rs::Inputs& in, std::size_t i) { return in.mean_over_ranks(input, i); });
  const double bus_factor = rs::bus_factor(rs::Collective::all_reduce, setup.world_size());
  return {input, mean, {.bytes = input.bytes(), .bus_factor = bus_factor}};
}

static rs::Workload with_library(rs::Setup& setup) {
  const Problem p = declare(setup);
  const auto run = [=](rs::Step& step) { step.all_reduce(p.input, p.mean, rs::Op::avg); };
  return {.run = run, .work = p.work};
}

static rs::KernelSpec peer_mean(const rs::Case& c) {
  return {.source = "peer_mean", .entry = "peer_mean", .defines = {{"WORLD", c.world_size()}}};
}

static rs::Workload with_peers(rs::Setup& setup) {
  const Problem p = declare(setup);
  const auto kernel = setup.kernel(peer_mean);
  const auto barrier = setup.barrier();
  // Blocks that wait for other GPUs must all be resident at once.
  const auto grid = rs::cover(p.mean.count(), /*threads=*/512, /*max_blocks=*/32);
  const auto run = [=](rs::Step& step) {
    step.launch(kernel, grid, rs::peers(p.input), p.mean, p.mean.count(), barrier);
  };
  return {.run = run, .work = p.work};
}

RANKSWEEP_VARIANTS(average)
    .description("every rank gets the mean of all inputs")
    .axis("bytes", /*full=*/rs::doubling(4_KiB, 16_MiB), /*ci=*/{4_KiB, 16_KiB})
    .variant(rs::library_variant, with_library)
    .variant("peers", with_peers, {peer_mean});
