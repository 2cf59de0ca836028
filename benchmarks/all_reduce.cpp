// The library's all-reduce, and three kernels over peer memory to hold against it.
#include "collective_case.hpp"

namespace builtin {
namespace {

std::string why_no_all_reduce_kernel(const rs::Case& what) {
  return what.param<rs::Op>("op") != rs::Op::sum ? "this kernel only sums" : why_no_peer_sum(what);
}

constexpr rs::Backend gpu = rs::Backend::cuda;

/// `blocks` is a limit: a small size needs fewer, and none has more than one on an SM.
std::vector<rs::Tunable> shot_tunables() {
  return {{"blocks", {usual_shot_limits.blocks, 8, 16, 32, 128}, {gpu}},
          {"threads", {usual_shot_limits.threads, 128, 256}, {gpu}},
          {"unroll", {8, 4, 16}, {gpu}},
          {"prefetch", {2048, 512, 8192}, {rs::Backend::host}}};
}

std::vector<rs::Tunable> push_tunables() {
  return {{"blocks", {usual_push_limits.blocks, 4, 16, 128}, {gpu}},
          {"threads", {usual_push_limits.threads, 64, 128}, {gpu}}};
}

GridLimits limits_of(const rs::Case& what) {
  return {what.param<unsigned>("blocks"), what.param<unsigned>("threads")};
}

rs::KernelChoice shot_kernel(const char* name) {
  return [=](const rs::Case& what) {
    rs::KernelSpec spec = peer_sum_kernel(name, name)(what);
    if (what.backend() == gpu) spec.defines.set("UNROLL", what.param<int>("unroll"));
    if (what.backend() != gpu) spec.defines.set("PREFETCH", what.param<int>("prefetch"));
    return spec;
  };
}

rs::Workload one_shot(rs::Setup& setup) {
  const CollectiveBuffers buffers(setup, rs::Collective::all_reduce);
  const auto kernel = setup.kernel(shot_kernel("one_shot"));
  const auto barrier = setup.barrier();
  const rs::Grid grid = one_shot_grid(buffers.call.bytes(), setup.sm_count(), limits_of(setup));
  return {.run =
              [=](rs::Step& step) {
                step.launch(kernel, grid, rs::peers(buffers.send), buffers.receive,
                            buffers.call.count, barrier);
              },
          .work = buffers.work()};
}

std::string why_no_one_shot(const rs::Case& what) {
  if (is_in_place(what))
    return "peers read the input while this kernel writes, so it cannot run in place";
  return why_no_all_reduce_kernel(what);
}

rs::Workload two_shot(rs::Setup& setup) {
  const CollectiveBuffers buffers(setup, rs::Collective::all_reduce);
  const auto kernel = setup.kernel(shot_kernel("two_shot"));
  const auto barrier = setup.barrier();
  const rs::Grid grid =
      two_shot_grid(buffers.call.bytes(), setup.world_size(), setup.sm_count(), limits_of(setup));
  return {.run =
              [=](rs::Step& step) {
                step.launch(kernel, grid, rs::peers(buffers.send), rs::peers(buffers.receive),
                            buffers.call.count, barrier);
              },
          .work = buffers.work()};
}

rs::Workload push(rs::Setup& setup) {
  const CollectiveBuffers buffers(setup, rs::Collective::all_reduce);
  const auto kernel = setup.kernel(peer_sum_kernel("push", "push"));
  const rs::Grid grid = push_grid(buffers.call.bytes(), setup.sm_count(), limits_of(setup));
  const auto mailbox = setup.persistent(
      rs::DataType::uint8, push_mailbox_bytes(buffers.call.bytes(), setup.world_size()));
  const auto epochs = setup.persistent(rs::DataType::uint32, grid.blocks.x);
  return {.run =
              [=](rs::Step& step) {
                step.launch(kernel, grid, buffers.send, buffers.receive, buffers.call.count,
                            rs::peers(mailbox), epochs);
              },
          .work = buffers.work()};
}

std::string why_no_push(const rs::Case& what) {
  if (what.param<std::size_t>("bytes") > max_push_bytes) return "push is for sizes up to 256 KiB";
  return why_no_all_reduce_kernel(what);
}

const rs::Benchmark all_reduce =
    register_collective(rs::Collective::all_reduce, "every rank gets the reduction of all inputs")
        .variant({.name = "one_shot",
                  .setup = one_shot,
                  .kernels = {shot_kernel("one_shot")},
                  .skip_if = why_no_one_shot,
                  .tunables = shot_tunables()})
        .variant({.name = "two_shot",
                  .setup = two_shot,
                  .kernels = {shot_kernel("two_shot")},
                  .skip_if = why_no_all_reduce_kernel,
                  .tunables = shot_tunables()})
        .variant({.name = "push",
                  .setup = push,
                  .kernels = {peer_sum_kernel("push", "push")},
                  .skip_if = why_no_push,
                  .tunables = push_tunables()});

}  // namespace
}  // namespace builtin
