// Work within groups: sound, mistaken, and with a rank that fails.
#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "probes.hpp"

namespace {

rs::Group pairs(rs::Setup& setup) {
  return setup.split([](const rs::Place& place) { return place.rank / 2; });
}

rs::Group odd_and_even(rs::Setup& setup) {
  return setup.split([](const rs::Place& place) { return -(place.rank % 2); });
}

using Splitter = std::function<rs::Group(rs::Setup&)>;

rs::Workload sum_within(rs::Setup& setup, rs::Group group, std::size_t count = 64) {
  const auto in = setup.input<float>(count);
  const auto out = setup.output<float>(count);
  setup.expect(out, [=](const rs::Inputs& inputs, std::size_t i) {
    return inputs.within(group).sum_over_ranks(in, i);
  });
  setup.expect_identical(out, group);
  return {.run = [=](rs::Step& step) { step.within(group).all_reduce(in, out); },
          .work = {.bytes = in.bytes(),
                   .bus_factor = rs::bus_factor(rs::Collective::all_reduce, group.size())}};
}

rs::SetupFunction summing(const Splitter& split) {
  return [=](rs::Setup& setup) { return sum_within(setup, split(setup)); };
}

rs::SetupFunction listing(const std::vector<std::vector<int>>& groups) {
  return summing([=](rs::Setup& setup) { return setup.split(groups); });
}

rs::SetupFunction peer_summing(const Splitter& split) {
  return [=](rs::Setup& setup) -> rs::Workload {
    const rs::Group group = split(setup);
    const auto in = setup.input<float>(64);
    const auto out = setup.output<float>(64);
    const auto barrier = setup.barrier();
    const auto kernel = setup.kernel(probe("sum_peers"));
    setup.expect(out, [=](const rs::Inputs& inputs, std::size_t i) {
      return inputs.within(group).sum_over_ranks(in, i);
    });
    return {.run = [=](rs::Step& step) {
      step.within(group).launch(kernel, {.threads = {32}}, rs::peers(in), out, in.count(), barrier);
    }};
  };
}

/// A sum over the world, in two levels.
rs::Workload hierarchical(rs::Setup& setup) {
  const rs::Group pair = pairs(setup);
  const rs::Group across = odd_and_even(setup);
  const auto in = setup.input<float>(64);
  const auto share = setup.scratch<float>(32);
  const auto out = setup.output<float>(64);
  setup.expect(
      out, [=](const rs::Inputs& inputs, std::size_t i) { return inputs.sum_over_ranks(in, i); });
  return {.run = [=](rs::Step& step) {
    step.within(pair).reduce_scatter(in, share);
    step.within(across).all_reduce(share, share);
    step.within(pair).all_gather(share, out);
  }};
}

RANKSWEEP_VARIANTS(grouped)
    .kernel(probe("sum_peers"))
    .variant("pairs", summing(pairs))
    .variant("odd_and_even", summing(odd_and_even))
    .variant("by_host", summing(&rs::Setup::split_by_host))
    .variant("by_rail", summing(&rs::Setup::split_by_rail))
    .variant("unequal",
             [](rs::Setup& setup) {
               const rs::Group group = setup.split([](rs::Place place) { return place.rank > 0; });
               return sum_within(setup, group, 64 * std::size_t(1 + group.index()));
             })
    .variant("hierarchical", hierarchical)
    .variant("peer_pairs", peer_summing(pairs))
    .variant("peer_odd_and_even", peer_summing(odd_and_even))
    .variant("peer_by_host", peer_summing(&rs::Setup::split_by_host));

rs::Workload slow_rail(rs::Setup& setup) {
  const rs::Group rail = setup.split([](const rs::Place& place) { return place.rank % 3; });
  const std::uint64_t ns = setup.rank() == 4 ? 39'000 : 9000;
  return {.run = [=, spin = setup.kernel(probe("spin_for"))](rs::Step& step) {
    step.within(rail).launch(spin, {}, ns);
  }};
}

RANKSWEEP_BENCHMARK(slow_rail).kernel(probe("spin_for"));

/// Each rank starts where the next one ends, so that they wait in a circle.
rs::Workload crossed(rs::Setup& setup) {
  const std::array groups{pairs(setup), odd_and_even(setup)};
  const auto values = setup.scratch<float>(4);
  const std::size_t first = setup.rank() == 0 || setup.rank() == 3 ? 0 : 1;
  return {.run = [=](rs::Step& step) {
    step.within(groups.at(first)).all_reduce(values, values);
    step.within(groups.at(1 - first)).all_reduce(values, values);
  }};
}

rs::Workload one_barrier_twice(rs::Setup& setup) {
  const rs::Group pair = pairs(setup);
  const auto barrier = setup.barrier();
  const auto kernel = setup.kernel(probe("meet_unless"));
  return {.run = [=](rs::Step& step) {
    step.launch(kernel, {.threads = {32}}, false, barrier);
    step.within(pair).launch(kernel, {.threads = {32}}, false, barrier);
  }};
}

RANKSWEEP_VARIANTS(badly_grouped)
    .world_sizes({4})
    .variant("left_out", listing({{0, 1}, {3}}))
    .variant("twice", listing({{0, 1}, {1, 2, 3}}))
    .variant("stranger", listing({{0, 1}, {2, 3, 4}}))
    .variant("falling", listing({{1, 0}, {2, 3}}))
    .variant("views_differ", summing([](rs::Setup& setup) {
               return is_last_rank(setup) ? odd_and_even(setup) : pairs(setup);
             }))
    .variant("other_count",
             [](rs::Setup& setup) {
               return sum_within(setup, pairs(setup), is_last_rank(setup) ? 32 : 64);
             })
    .variant("crossed", crossed)
    .variant("one_barrier_twice", one_barrier_twice, {probe("meet_unless")})
    .variant("sound", listing({{1, 2}, {0, 3}}));

rs::SetupFunction with_trouble_in_last_pair(void (*trouble)()) {
  return [=](rs::Setup& setup) {
    rs::Workload workload = sum_within(setup, pairs(setup));
    if (!is_last_rank(setup)) return workload;
    workload.run = [=, sum = workload.run](rs::Step& step) {
      step.native([=](const rs::Native&) { trouble(); });
      sum(step);
    };
    return workload;
  };
}

RANKSWEEP_VARIANTS(troubled_group)
    .variant("hangs",
             with_trouble_in_last_pair([] { std::this_thread::sleep_for(std::chrono::hours(1)); }))
    .variant("crashes", with_trouble_in_last_pair(std::abort))
    .variant("sound", summing(pairs));

}  // namespace
