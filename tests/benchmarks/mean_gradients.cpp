// A benchmark as a user would first write one.
#include <ranksweep/ranksweep.hpp>

namespace {

namespace rs = ranksweep;
using namespace rs::literals;

rs::KernelSpec scale_kernel(const rs::Case& c) {
  return {.source = "scale", .entry = "scale", .defines = {{"WORLD", c.world_size()}}};
}

rs::Workload mean_gradients(rs::Setup& setup) {
  const auto count = setup.param<std::size_t>("bytes") / sizeof(float);
  const auto grads = setup.input<float>(count);
  const auto mean = setup.output<float>(count);
  const auto scale = setup.kernel(scale_kernel);
  setup.expect(mean,
               [=](const rs::Inputs& in, std::size_t i) { return in.mean_over_ranks(grads, i); });
  return {.run =
              [=](rs::Step& step) {
                step.all_reduce(grads, mean, rs::Op::sum);
                step.launch(scale, rs::cover(count), mean, count);
              },
          .work = {.bytes = count * sizeof(float)}};
}

RANKSWEEP_BENCHMARK(mean_gradients)
    .axis("bytes", /*full=*/rs::doubling(4_KiB, 64_MiB), /*ci=*/{4_KiB, 16_KiB})
    .world_sizes({2, 4, 8})
    .kernel(scale_kernel);

}  // namespace
