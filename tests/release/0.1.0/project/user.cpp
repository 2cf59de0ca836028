// A user's benchmarks, written against release 0.1.0. Every later release must build and pass them
// as they are.
#include <cstdint>
#include <iostream>
#include <memory>

#include <ranksweep/ranksweep.hpp>

namespace {

namespace rs = ranksweep;
using namespace rs::literals;

rs::KernelChoice entry(const char* name) {
  return [=](const rs::Case& c) {
    return rs::KernelSpec{"user", name, {{"WORLD", c.world_size()}, {"FACTOR", 2}}};
  };
}

struct Sum {
  explicit Sum(rs::Setup& setup)
      : in(setup.input<float>(setup.param<std::size_t>("bytes") / sizeof(float))),
        out(setup.output(rs::DataType::fp32, in.count())),
        work{in.bytes(), rs::bus_factor(rs::Collective::all_reduce, setup.world_size())} {
    setup.expect(out, [in = in](const rs::Inputs& inputs, std::size_t i) {
      return inputs.sum_over_ranks(in, i);
    });
    setup.expect_identical(out);
  }

  rs::Buffer in;
  rs::Buffer out;
  rs::Work work;
};

rs::Workload sum_by_library(rs::Setup& setup) {
  const Sum sum(setup);
  return {[=](rs::Step& step) { step.all_reduce(sum.in, sum.out, rs::Op::sum); }, sum.work};
}

rs::Workload sum_in_two_steps(rs::Setup& setup) {
  const Sum sum(setup);
  const auto part = setup.scratch<float>(sum.in.count() / std::size_t(setup.world_size()));
  const auto run = [=](rs::Step& step) {
    step.reduce_scatter(sum.in, part);
    step.all_gather(part, sum.out);
  };
  return {.run = run, .work = sum.work};
}

rs::Workload sum_from_peers(rs::Setup& setup) {
  const Sum sum(setup);
  const rs::Kernel kernel = setup.kernel(entry("peer_sum"));
  const rs::PeerBuffers barrier = setup.barrier();
  const auto run = [=](rs::Step& step) {
    step.launch(kernel, rs::cover(sum.in.count(), 64, 2), rs::peers(sum.in), sum.out,
                sum.in.count(), barrier);
  };
  return {.run = run, .work = sum.work};
}

RANKSWEEP_VARIANTS(sum)
    .description("three ways to sum over the ranks")
    .axis("bytes", rs::doubling(1_KiB, 1_MiB), {1_KiB, 1030})
    .world_sizes({2})
    .normalize([](const rs::Case& c) {
      return rs::Params{{"bytes", c.param<std::int64_t>("bytes") / 64 * 64}};
    })
    .variant(rs::library_variant, sum_by_library)
    .variant("two_steps", sum_in_two_steps)
    .variant("peers", sum_from_peers, {entry("peer_sum")})
    .variant(rs::Variant{"never", sum_by_library, {}, [](const rs::Case&) { return "by rule"; }})
    .variant("shy", [](rs::Setup& setup) -> rs::Workload { setup.skip("by choice"); });

rs::Workload broadcast(rs::Setup& setup) {
  const auto type = setup.param<rs::DataType>("dtype");
  const auto call =
      rs::CollectiveCall::of_size(rs::Collective::broadcast, type, 512, setup.world_size());
  const auto send = setup.input(type, call.count);
  const auto receive = setup.output(type, call.receive_count(setup.rank()));
  setup.expect_all(
      receive, [=](const rs::Inputs& inputs) { return inputs.values(send, call.root); },
      rs::Tolerance{0, rs::epsilon(type)});
  return {.run = [=](rs::Step& step) { step.collective(call, send, receive); },
          .work = {.bytes = call.bytes(), .bus_factor = 1}};
}

RANKSWEEP_BENCHMARK(broadcast)
    .axis(rs::Axis{"dtype", {rs::DataType::bf16, rs::DataType::int32}})
    .axis("wide", {false, true})
    .scenarios({{{"dtype", rs::DataType::bf16}, {"wide", false}},
                {{"dtype", rs::DataType::int32}, {"wide", true}}})
    .skip_if([](const rs::Case& c) { return c.world_size() < 2 ? "needs a peer" : ""; })
    .world_sizes({2});

/// Fills and checks on the device, and keeps a state that a reset restores.
rs::Workload stateful(rs::Setup& setup) {
  const auto digits = setup.in_place<float>({4, 16});
  const auto start = setup.persistent(std::vector<float>{1, 2, 3, 4});
  const auto state = setup.persistent(rs::DataType::fp32, 4);
  const auto scale = setup.kernel(entry("scale"));
  const auto fill = setup.kernel(entry("fill_digits"));
  const auto check = setup.kernel(entry("check_digits"));
  const rs::Grid grid{{1}, {64}};
  const int rank = setup.rank();
  setup.fill(digits, [=](rs::Step& step, const rs::Inputs& inputs) {
    step.launch(fill, grid, digits, digits.count(), inputs.key(digits), rank);
  });
  setup.check([=](rs::Step& step, const rs::Inputs& inputs, rs::Buffer mismatches) {
    step.launch(check, grid, digits, digits.count(), inputs.key(digits), rank, mismatches);
  });
  setup.expect_all(state, [](const rs::Inputs&) { return std::vector<double>{1, 2, 6, 8}; });

  const auto hooked = std::make_shared<bool>();
  const auto run = [=](rs::Step& step) {
    step.launch(scale, grid, digits, digits.count());
    step.launch(scale, grid, state.slice(2, 2), std::size_t{2});
    step.native([=](const rs::Native& native) {
      *hooked = native.pointer<float>(digits) != nullptr && native.communicator() != nullptr;
    });
  };
  return {.run = run,
          .work = {.memory_bytes = 2 * digits.bytes(), .flops = 64, .tokens = 4, .elements = 64},
          .operations = 2,
          .reset =
              [=](rs::Step& step) {
                step.zero(state);
                step.copy(start, state);
              },
          .max_batch = 1,
          .metrics = [=](const rs::Measured& measured) -> std::map<std::string, double> {
            return {{"last", measured.values(state).back()}, {"hooked", *hooked}};
          },
          .before_capture = [](const rs::Native&) {},
          .after_capture = [](const rs::Native&) {}};
}

const rs::Benchmark registered = rs::Benchmark("stateful")
                                     .variant("default", stateful)
                                     .kernel(entry("scale"))
                                     .kernel(entry("fill_digits"))
                                     .kernel(entry("check_digits"))
                                     .world_sizes({2})
                                     .before_launch([](const std::vector<int>& sizes) {
                                       std::cerr << "up to " << sizes.back() << " ranks\n";
                                     });

}  // namespace
