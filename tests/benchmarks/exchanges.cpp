// Sends and receives, some of which do not fit together.
#include "probes.hpp"

namespace {

/// Each rank gets as many elements from the one before it as its own number. The last rank expects
/// `extra` more.
rs::SetupFunction growing_ring(std::size_t extra) {
  return [=](rs::Setup& setup) -> rs::Workload {
    const int next = (setup.rank() + 1) % setup.world_size();
    const int previous = (setup.rank() + setup.world_size() - 1) % setup.world_size();
    const auto in = setup.input<float>(std::size_t(next));
    const auto out =
        setup.output<float>(std::size_t(setup.rank()) + (is_last_rank(setup) ? extra : 0));
    setup.expect(
        out, [=](const rs::Inputs& inputs, std::size_t i) { return inputs.at(in, i, previous); });
    return {.run =
                [=](rs::Step& step) {
                  step.exchange({{next, in}}, {{previous, out}});
                },
            .work = {.bytes = out.bytes()}};
  };
}

/// Hands the last rank's input down to the first, within each half of the world.
rs::Workload pipeline(rs::Setup& setup) {
  const rs::Group half = setup.split([](const rs::Place& place) { return place.rank % 2; });
  const int last = half.size() - 1;
  const auto in = setup.input<float>(64);
  const auto out = setup.output<float>(64);
  setup.expect(out, [=](const rs::Inputs& inputs, std::size_t i) {
    return inputs.within(half).at(in, i, last);
  });
  return {.run = [=](rs::Step& whole) {
    rs::Step step = whole.within(half);
    if (half.rank() == last) step.exchange({{last, in}}, {{last, out}});
    if (half.rank() < last) step.exchange({}, {{half.rank() + 1, out}});
    if (half.rank() > 0) step.exchange({{half.rank() - 1, out}}, {});
  }};
}

rs::SetupFunction by_rank(const std::function<void(rs::Step&, int rank, rs::Buffer)>& calls) {
  return [=](rs::Setup& setup) -> rs::Workload {
    return {.run = [=, rank = setup.rank(), values = setup.scratch<float>(8)](rs::Step& step) {
      calls(step, rank, values);
    }};
  };
}

RANKSWEEP_VARIANTS(exchanging)
    .variant("ring", growing_ring(0))
    .variant("other_count", growing_ring(1))
    .variant("unexpected", by_rank([](rs::Step& step, int rank, rs::Buffer values) {
               if (rank == 2) step.exchange({{1, values}}, {});
             }))
    .variant("both_send_first", by_rank([](rs::Step& step, int rank, rs::Buffer values) {
               if (rank > 1) return;
               step.exchange({{1 - rank, values}}, {});
               step.exchange({}, {{1 - rank, values}});
             }))
    .variant("stranger", by_rank([](rs::Step& step, int rank, rs::Buffer values) {
               step.exchange({{rank + 1, values}}, {});
             }))
    .variant("to_itself", by_rank([](rs::Step& step, int rank, rs::Buffer values) {
               step.exchange({{rank, values}}, {});
             }))
    .variant("pipeline", pipeline);

}  // namespace
