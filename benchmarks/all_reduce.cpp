// The library's all-reduce, and three kernels over peer memory to hold against it.
#include "collective_case.hpp"

namespace builtin {
namespace {

std::string why_no_all_reduce_kernel(const rs::Case& what) {
  return what.param<rs::Op>("op") != rs::Op::sum ? "this kernel only sums" : why_no_peer_sum(what);
}

rs::Workload one_shot(rs::Setup& setup) {
  const CollectiveBuffers buffers(setup, rs::Collective::all_reduce);
  const auto kernel = setup.kernel(peer_sum_kernel("one_shot", "one_shot"));
  const auto barrier = setup.barrier();
  const rs::Grid grid = one_shot_grid(buffers.call.bytes(), setup.sm_count());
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
  const auto kernel = setup.kernel(peer_sum_kernel("two_shot", "two_shot"));
  const auto barrier = setup.barrier();
  const rs::Grid grid = two_shot_grid(buffers.call.bytes(), setup.world_size(), setup.sm_count());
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
  const rs::Grid grid = push_grid(buffers.call.bytes(), setup.sm_count());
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
        .variant({"one_shot", one_shot, {peer_sum_kernel("one_shot", "one_shot")}, why_no_one_shot})
        .variant({"two_shot",
                  two_shot,
                  {peer_sum_kernel("two_shot", "two_shot")},
                  why_no_all_reduce_kernel})
        .variant({"push", push, {peer_sum_kernel("push", "push")}, why_no_push});

}  // namespace
}  // namespace builtin
