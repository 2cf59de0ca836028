// Steps that fork.
#include "probes.hpp"

namespace {

using Branch = std::function<void(rs::Step&)>;
/// Makes a branch that takes so many microseconds on the virtual clock.
using Spin = std::function<Branch(std::uint64_t us)>;

rs::SetupFunction spinning(const std::function<void(rs::Step&, const Spin&)>& shape) {
  return [=](rs::Setup& setup) -> rs::Workload {
    const auto kernel = setup.kernel(probe("spin_for"));
    const Spin spin = [=](std::uint64_t us) {
      return [=](rs::Step& step) { step.launch(kernel, {}, 1000 * (us - 1)); };
    };
    return {.run = [=](rs::Step& step) { shape(step, spin); }};
  };
}

rs::Variant spinning_part(const char* name, std::uint64_t us) {
  return {.name = name,
          .setup = spinning([=](rs::Step& step, const Spin& spin) { spin(us)(step); }),
          .is_part = true};
}

RANKSWEEP_VARIANTS(forked)
    .world_sizes({1})
    .kernel(probe("spin_for"))
    .variant(spinning_part("short", 30))
    .variant(spinning_part("long", 50))
    .variant("in_turn", spinning([](rs::Step& step, const Spin& spin) {
               spin(30)(step);
               spin(50)(step);
             }))
    .variant("together", spinning([](rs::Step& step, const Spin& spin) {
               step.parallel({spin(30), spin(50)});
             }))
    .variant("partly", spinning([](rs::Step& step, const Spin& spin) {
               spin(10)(step);
               step.parallel({spin(20), spin(45)});
               spin(5)(step);
             }))
    .variant("nested", spinning([](rs::Step& step, const Spin& spin) {
               const Branch inner = [=](rs::Step& branch) {
                 branch.parallel({spin(10), spin(20), spin(40)});
                 branch.parallel({spin(25), spin(10)});
               };
               step.parallel({inner, spin(30), inner});
             }));

/// What the branches read is made before the fork, and what they make is read after the join.
rs::Workload dependent(rs::Setup& setup) {
  const auto in = setup.input<float>(128);
  const auto staged = setup.scratch<float>(128);
  const auto halves = setup.scratch<float>(128);
  const auto out = setup.output<float>(128);
  setup.expect(out, [=](const rs::Inputs& inputs, std::size_t i) {
    return i < 64 ? inputs.at(in, i) : inputs.sum_over_ranks(in, i);
  });
  return {.run = [=](rs::Step& step) {
    step.copy(in, staged);
    step.parallel(
        {[=](rs::Step& first) { first.copy(staged.slice(0, 64), halves.slice(0, 64)); },
         [=](rs::Step& second) { second.all_reduce(staged.slice(64, 64), halves.slice(64, 64)); }});
    step.copy(halves, out);
  }};
}

rs::Workload shared_barrier(rs::Setup& setup) {
  const Branch meet = [kernel = setup.kernel(probe("meet_unless")),
                       barrier = setup.barrier()](rs::Step& step) {
    step.launch(kernel, {.threads = {32}}, false, barrier);
  };
  return {.run = [=](rs::Step& step) { step.parallel({meet, meet}); }};
}

RANKSWEEP_VARIANTS(branching)
    .variant("dependent", dependent)
    .variant("shared_barrier", shared_barrier, {probe("meet_unless")});

/// Sums over the world and within groups of `size`, which `order` puts into a step.
rs::SetupFunction two_sums(
    int size, const std::function<void(rs::Step&, const Branch&, const Branch&)>& order) {
  return [=](rs::Setup& setup) -> rs::Workload {
    const auto sum_within = [&](int ranks) -> Branch {
      const auto group = setup.split([=](const rs::Place& place) { return place.rank / ranks; });
      const auto in = setup.input<float>(64);
      const auto out = setup.output<float>(64);
      return [=](rs::Step& step) { step.within(group).all_reduce(in, out); };
    };
    const Branch first = sum_within(setup.world_size());
    const Branch second = sum_within(size);
    return {.run = [=](rs::Step& step) { order(step, first, second); }};
  };
}

void at_once(rs::Step& step, const Branch& first, const Branch& second) {
  step.parallel({first, second});
}

void in_two_forks(rs::Step& step, const Branch& first, const Branch& second) {
  const Branch idle = [](rs::Step&) {};
  step.parallel({idle, first});
  step.parallel({second, idle});
}

RANKSWEEP_VARIANTS(two_groups)
    .world_sizes({4})
    .variant("at_once", two_sums(2, at_once))
    .variant("in_two_forks", two_sums(2, in_two_forks))
    .variant("same_ranks", two_sums(4, at_once));

}  // namespace
