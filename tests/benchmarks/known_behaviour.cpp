// Sound benchmarks, each of which shows one thing that the worker promises.
#include <chrono>
#include <iostream>
#include <memory>
#include <thread>

#include "collective_case.hpp"
#include "probes.hpp"

namespace {

/// The last rank is `last_rank_factor` times slower, and each rank's first call 100 times.
rs::Workload counted(rs::Setup& setup) {
  const auto ns =
      10'000 * (is_last_rank(setup) ? setup.param<std::uint64_t>("last_rank_factor") : 1);
  const int layers = setup.param<int>("layers");
  const auto calls = setup.persistent(rs::DataType::int32, 1);
  const auto kernel = setup.kernel(probe("count_and_spin"));
  setup.expect_identical(calls);
  return {.run =
              [=](rs::Step& step) {
                for (int layer = 0; layer < layers; ++layer)
                  step.launch(kernel, {}, calls, 100 * ns, ns);
              },
          .work = {.flops = 22e6, .tokens = std::size_t(11 * setup.world_size()), .elements = 110},
          .operations = layers,
          .metrics = [=](const rs::Measured& measured) -> std::map<std::string, double> {
            return {{"calls", measured.values(calls)[0]}, {"twice_us", 2 * measured.latency_us}};
          }};
}

RANKSWEEP_BENCHMARK(counted)
    .axis("last_rank_factor", {1})
    .axis("layers", {1})
    .kernel(probe("count_and_spin"))
    .before_launch([](const std::vector<int>& world_sizes) {
      std::cerr << "before_launch:";
      for (const int size : world_sizes) std::cerr << ' ' << size;
      std::cerr << '\n';
    });

/// Doubles an input in place, and a state that the reset restores.
rs::Workload doubling(rs::Setup& setup) {
  const auto values = setup.in_place<float>({4, 256});
  const auto start = setup.persistent(std::vector<float>{1, 2, 3});
  const auto state = setup.persistent(rs::DataType::fp32, 3);
  const auto kernel = setup.kernel(probe("double_in_place"));
  setup.expect(values,
               [=](const rs::Inputs& inputs, std::size_t i) { return 2 * inputs.at(values, i); });
  const double growth = 1 << setup.param<int>("max_batch");
  setup.expect_all(state, [=](const rs::Inputs&) {
    return std::vector{growth, 2 * growth, 3 * growth};
  });
  return {.run =
              [=](rs::Step& step) {
                step.launch(kernel, rs::cover(values.count()), values, values.count());
                step.launch(kernel, {}, state, state.count());
              },
          .reset = [=](rs::Step& step) { step.copy(start, state); },
          .max_batch = setup.param<int>("max_batch")};
}

RANKSWEEP_BENCHMARK(doubling).axis("max_batch", {3}).kernel(probe("double_in_place"));

/// Reports what its hooks saw. Its input comes from a fill kernel.
rs::Workload hooked(rs::Setup& setup) {
  const auto in = setup.input<float>(64);
  const auto out = setup.output<float>(64);
  const auto fill = setup.kernel(probe("fill_with"));
  setup.fill(in, [=](rs::Step& step, const rs::Inputs& inputs) {
    step.launch(fill, {}, in, in.count(), static_cast<float>(inputs.round() + 5));
  });
  setup.expect(out, [](const rs::Inputs& inputs, std::size_t) { return inputs.round() + 5; });

  const auto seen = std::make_shared<std::map<std::string, double>>();
  const auto addresses = std::make_shared<std::map<void*, int>>();
  return {.run =
              [=](rs::Step& step) {
                step.copy(in, out);
                step.native([=](const rs::Native& native) {
                  ++(*addresses)[native.address(in)];
                  (*seen)["addresses"] = static_cast<double>(addresses->size());
                  (*seen)["has_stream"] = native.stream() != nullptr;
                  (*seen)["has_communicator"] = native.communicator() != nullptr;
                });
              },
          .metrics = [=](const rs::Measured&) { return *seen; },
          .before_capture = [=](const rs::Native&) { ++(*seen)["before_capture"]; },
          .after_capture = [=](const rs::Native&) { ++(*seen)["after_capture"]; }};
}

RANKSWEEP_BENCHMARK(hooked).kernel(probe("fill_with"));

rs::Workload asleep(rs::Setup& /*setup*/) {
  const auto nap = [](const rs::Native&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  };
  return {.run = [=](rs::Step& step) { step.native(nap); }};
}

RANKSWEEP_BENCHMARK(asleep);

/// A built-in variant of all_reduce on normal data, whose sums do round.
rs::Variant with_rounding(const char* name) {
  const rs::KernelChoice choice = builtin::peer_sum_kernel(name, name);
  const auto setup_function = [=](rs::Setup& setup) -> rs::Workload {
    const auto type = setup.param<rs::DataType>("dtype");
    const auto in = setup.input(type, 1003);
    const auto out = setup.output(type, in.count());
    const auto kernel = setup.kernel(choice);
    const auto barrier = setup.barrier();
    const auto mailbox = setup.persistent(rs::DataType::uint8, 1 << 18);
    const auto epochs = setup.persistent(rs::DataType::uint32, 2);
    // One rounding at the end is all that accumulating in fp32 allows.
    setup.expect(
        out, [=](const rs::Inputs& inputs, std::size_t i) { return inputs.sum_over_ranks(in, i); },
        rs::Tolerance{.absolute = 2e-6, .relative = rs::epsilon(type) / 2});
    setup.expect_identical(out);
    return {.run = [=, variant = std::string(name)](rs::Step& step) {
      const rs::Grid grid{.blocks = {2}, .threads = {64}};
      if (variant == "one_shot") step.launch(kernel, grid, rs::peers(in), out, in.count(), barrier);
      if (variant == "two_shot")
        step.launch(kernel, grid, rs::peers(in), rs::peers(out), in.count(), barrier);
      if (variant == "push")
        step.launch(kernel, grid, in, out, in.count(), rs::peers(mailbox), epochs);
    }};
  };
  return {name, setup_function, {choice}};
}

RANKSWEEP_VARIANTS(rounded_sums)
    .axis("dtype", {rs::DataType::bf16, rs::DataType::fp16, rs::DataType::fp32})
    .variant(with_rounding("one_shot"))
    .variant(with_rounding("two_shot"))
    .variant(with_rounding("push"));

}  // namespace
