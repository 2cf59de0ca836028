// Variants with tunables, whose times are planted.
#include <bit>
#include <cmath>
#include <cstdlib>
#include <thread>

#include <ranksweep/ranksweep.hpp>

namespace {

namespace rs = ranksweep;
using namespace rs::literals;

rs::KernelSpec planted_spin(const rs::Case& /*what*/) { return {"spin", "spin"}; }

/// Takes `us`, and then copies.
rs::Workload planted_workload(rs::Setup& setup, double us, bool is_right = true) {
  const auto from = setup.input<float>(8);
  const auto to = setup.output<float>(8);
  setup.expect(to, [=](const rs::Inputs& inputs, std::size_t i) { return inputs.at(from, i); });
  return {.run = [=, spin = setup.kernel(planted_spin)](rs::Step& step) {
    step.launch(spin, {}, static_cast<std::uint64_t>(std::llround(us * 1000)));
    is_right ? step.copy(from, to) : step.zero(to);
  }};
}

/// More blocks start later and stream faster; 8 warps suit every size. scripts/bench has this
/// formula too.
rs::Workload planted_grid(rs::Setup& setup) {
  const double blocks = setup.param<double>("blocks");
  const double misfit = std::abs(std::log2(setup.param<double>("warps") / 8));
  const double kib = setup.param<double>("bytes") / 1024;
  return planted_workload(setup, (40 + 12 * blocks + kib / blocks) * (1 + 0.06 * misfit));
}

RANKSWEEP_VARIANTS(planted)
    .axis("bytes", rs::doubling(1_KiB, 8_MiB), {1_KiB, 16_KiB, 256_KiB, 512_KiB, 4_MiB})
    .world_sizes({2})
    .kernel(planted_spin)
    .variant({.name = "grid",
              .setup = planted_grid,
              .tunables = {{"blocks", rs::doubling(1, 128)}, {"warps", rs::doubling(1, 128)}}});

RANKSWEEP_VARIANTS(picky)
    .axis("n", {1024, 2048, 4096})
    .world_sizes({1})
    .kernel(planted_spin)
    .variant("any", [](rs::Setup& setup) { return planted_workload(setup, 80); })
    .variant({.name = "powers_of_two",
              .setup = [](rs::Setup& setup) { return planted_workload(setup, 20); },
              .skip_if =
                  [](const rs::Case& what) {
                    return std::has_single_bit(what.param<unsigned>("n")) ? "" : "no power of two";
                  }});

rs::KernelSpec moody_kernel(const rs::Case& what) {
  if (what.param<std::string>("mood") == "unfinished") return {"unfinished", "unfinished"};
  return planted_spin(what);
}

/// All but `usual` and `good` would be the fastest, if they worked.
rs::Workload moody(rs::Setup& setup) {
  const auto mood = setup.param<std::string>("mood");
  if (mood == "crashing") std::abort();
  if (mood == "hanging") std::this_thread::sleep_for(std::chrono::hours(1));
  const double us = mood == "usual" ? 80 : mood == "good" ? 40 : 5;
  return planted_workload(setup, us, mood != "wrong" || setup.param<int>("rows") < 3);
}

RANKSWEEP_VARIANTS(moods)
    .axis("rows", {1, 2, 3})
    .world_sizes({1})
    .kernel(planted_spin)
    .variant({.name = "moody",
              .setup = moody,
              .kernels = {moody_kernel},
              .skip_if =
                  [](const rs::Case& what) {
                    return what.param<std::string>("mood") == "invalid" ? "no" : "";
                  },
              .tunables = {
                  {"mood",
                   {"usual", "crashing", "hanging", "wrong", "unfinished", "invalid", "good"}}}});

}  // namespace
