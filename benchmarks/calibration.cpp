// Benchmarks whose answers are known, to hold the timer and the cache handling against.
#include <cmath>

#include "check_sizes.hpp"

namespace {

namespace rs = ranksweep;
using namespace rs::literals;

rs::KernelSpec spin_kernel(const rs::Case& /*what*/) { return {"spin", "spin"}; }

rs::Workload spin(rs::Setup& setup) {
  const bool straggles = setup.rank() == setup.world_size() - 1;
  const double us =
      setup.param<double>("duration_us") + (straggles ? setup.param<double>("straggler_us") : 0);
  const auto ns = static_cast<std::uint64_t>(std::llround(us * 1000));
  const auto kernel = setup.kernel(spin_kernel);
  return {.run = [=](rs::Step& step) { step.launch(kernel, {}, ns); }};
}

RANKSWEEP_BENCHMARK(spin)
    .description("busy-waits for a known time; straggler_us is added on the last rank")
    .axis("duration_us", {1.0, 10.0, 100.0, 1000.0}, {10.0, 100.0})
    .axis("straggler_us", {0.0})
    .world_sizes({1, 2})
    .kernel(spin_kernel);

rs::KernelSpec check_copy_kernel(const rs::Case& /*what*/) { return {"check_copy", "check_copy"}; }

rs::Workload copy(rs::Setup& setup) {
  const auto bytes = setup.param<std::size_t>("bytes");
  const auto from = setup.input<std::uint8_t>(bytes);
  const auto to = setup.output<std::uint8_t>(bytes);
  const auto check = setup.kernel(check_copy_kernel);
  setup.check(to, [=](rs::Step& step, const rs::Inputs&, rs::Buffer mismatches) {
    step.launch(check, builtin::check_grid(bytes / 16), from, to, bytes, mismatches);
  });
  return {.run = [=](rs::Step& step) { step.copy(from, to); }, .work = {.memory_bytes = 2 * bytes}};
}

RANKSWEEP_BENCHMARK(copy)
    .description("copies within each rank's memory: the ceiling for all that moves data")
    .axis({.name = "bytes",
           .full = rs::doubling(4_KiB, 256_MiB),
           .ci = {4_KiB, 256_KiB},
           .minimum = 1})
    .world_sizes({1, 2})
    .kernel(check_copy_kernel);

}  // namespace
