#include "collective_case.hpp"

#include <algorithm>

#include <ranksweep/device/peers.h>

#include "check_sizes.hpp"
#include "kernels/pattern.h"

namespace builtin {
namespace {

using namespace rs::literals;

rs::KernelChoice pattern_kernel(const char* entry) {
  return [=](const rs::Case& what) -> rs::KernelSpec {
    const rs::Value* type = what.params().find("dtype");
    return {"pattern", entry, {{"DTYPE", type != nullptr ? *type : rs::DataType::uint8}}};
  };
}

/// Powers of two, and sizes between them where one algorithm tends to overtake another.
rs::Values full_sizes(rs::Collective collective) {
  rs::Values sizes = rs::doubling(4_KiB, 64_MiB);
  if (collective != rs::Collective::all_reduce) return sizes;
  sizes.insert(sizes.end(), {192_KiB, 384_KiB, 640_KiB, 768_KiB, 896_KiB, 1536_KiB, 3072_KiB});
  std::ranges::sort(sizes, {}, &rs::Value::as<std::int64_t>);
  return sizes;
}

template <typename Enum>
rs::Values values_up_to(Enum last) {
  rs::Values values;
  for (int number = 0; number <= static_cast<int>(last); ++number)
    values.emplace_back(static_cast<Enum>(number));
  return values;
}

std::string why_not_runnable(const rs::CollectiveCall& call, bool in_place) {
  if (call.count == 0) return "the size rounds down to nothing at this type and world size";
  if (call.root >= call.world_size) return "the root is not among the ranks";
  if (in_place && !call.can_run_in_place()) return "this collective has no in-place form";
  if (in_place && call.world_size == 1) return "in place on one rank, there is nothing to do";
  return "";
}

/// Only an average rounds: NCCL scales each contribution and then adds, in the type.
double relative_tolerance(const rs::CollectiveCall& call) {
  if (!rs::reduces(call.collective) || call.op != rs::Op::avg) return 0;
  const int contributors = std::min(call.world_size, rs::size_of(call.type) == 1 ? 2 : 8);
  return rs::epsilon(call.type) * (contributors + 2) / 2;
}

rs::Buffer declare_input(rs::Setup& setup, const rs::CollectiveCall& call) {
  if (is_in_place(setup)) return setup.in_place(call.type, call.bytes() / rs::size_of(call.type));
  return setup.input(call.type, call.send_count(setup.rank()));
}

void declare_check(rs::Setup& setup, const rs::CollectiveCall& call, rs::Buffer input,
                   rs::Buffer send, rs::Buffer receive, const std::vector<Block>& blocks) {
  const int rank = setup.rank();
  const auto pattern = [=](const rs::Inputs& inputs) {
    return Pattern{inputs.key(input),
                   call.world_size,
                   inputs.round(),
                   static_cast<int>(call.op),
                   rs::reduces(call.collective) ? 1 : 0,
                   relative_tolerance(call)};
  };
  const rs::Kernel fill = setup.kernel(pattern_kernel("fill_pattern"));
  const rs::Kernel check = setup.kernel(pattern_kernel("check_pattern"));
  setup.fill_for_checks(input, [=](rs::Step& step, const rs::Inputs& inputs) {
    step.launch(fill, rs::cover(send.count() / 8), send, send.count(), pattern(inputs), rank);
  });
  setup.check(receive, [=](rs::Step& step, const rs::Inputs& inputs, rs::Buffer mismatches) {
    for (const auto& [source, count] : blocks) {
      step.launch(check, check_grid(count / 8), receive, count, source.receive_offset,
                  source.send_offset, source.rank, pattern(inputs), mismatches);
    }
  });
}

rs::SetupFunction library_call(rs::Collective collective, rs::MemoryKind memory) {
  return [=](rs::Setup& setup) { return library_workload(setup, collective, memory); };
}

/// A default where NCCL has kernels for windows. Other calls use them only for the copy engines.
rs::Variant symmetric_variant(rs::Collective collective) {
  using enum rs::Collective;
  rs::Variant variant{.name = "nccl_symmetric",
                      .setup = library_call(collective, rs::MemoryKind::window),
                      .default_on = {},
                      .is_library = true};
  if (collective != all_reduce && collective != all_gather && collective != reduce_scatter)
    return variant;
  variant.default_on = {rs::Backend::cuda};
  variant.skip_if = [=](const rs::Case& what) {
    const rs::CollectiveCall call = call_of(collective, what);
    const bool is_covered =
        call.op == rs::Op::sum && rs::is_floating(call.type) && call.type != rs::DataType::fp64;
    return is_covered || collective == all_gather
               ? ""
               : "NCCL's symmetric kernels only sum, in floating types up to fp32";
  };
  return variant;
}

}  // namespace

rs::CollectiveCall call_of(rs::Collective collective, const rs::Case& what) {
  auto call = rs::CollectiveCall::of_size(collective, what.param<rs::DataType>("dtype"),
                                          what.param<std::size_t>("bytes"), what.world_size());
  if (rs::reduces(collective) && what.params().find("op") != nullptr)
    call.op = what.param<rs::Op>("op");
  if (rs::has_root(collective)) call.root = what.param<int>("root");
  return call;
}

bool is_in_place(const rs::Case& what) {
  const rs::Value* placement = what.params().find("placement");
  return placement != nullptr && placement->text() == "in_place";
}

CollectiveBuffers::CollectiveBuffers(rs::Setup& setup, rs::Collective collective)
    : call(call_of(collective, setup)),
      input(declare_input(setup, call)),
      send(is_in_place(setup)
               ? input.slice(call.in_place_send_offset(setup.rank()), call.send_count(setup.rank()))
               : input),
      receive(is_in_place(setup) ? input.slice(call.in_place_receive_offset(setup.rank()),
                                               call.receive_count(setup.rank()))
                                 : setup.output(call.type, call.receive_count(setup.rank()))) {
  // Only nccl-tests makes such a call, and its result is undefined.
  if (is_in_place(setup) && !call.can_run_in_place()) return;
  std::vector<Block> blocks;
  for (const rs::BlockSource& source : call.sources(setup.rank()))
    blocks.push_back({source, call.count});
  declare_check(setup, call, input, send, receive, blocks);
}

void expect_blocks(rs::Setup& setup, rs::Buffer send, rs::Buffer receive,
                   const std::vector<Block>& blocks) {
  declare_check(setup, {rs::Collective::alltoall, send.type(), 0, setup.world_size()}, send, send,
                receive, blocks);
}

rs::Work CollectiveBuffers::work() const {
  return {.bytes = call.bytes(), .bus_factor = rs::bus_factor(call.collective, call.world_size)};
}

rs::Benchmark register_with_pattern(std::string name, std::string description) {
  return rs::Benchmark(std::move(name))
      .description(std::move(description))
      .kernel(pattern_kernel("fill_pattern"))
      .kernel(pattern_kernel("check_pattern"));
}

rs::Benchmark register_sized(std::string name, rs::Collective collective, std::string description) {
  return register_with_pattern(std::move(name), std::move(description))
      .axis({.name = "bytes",
             .full = full_sizes(collective),
             .ci = {4_KiB, 32_KiB, 256_KiB},
             .minimum = 1})
      .axis({.name = "dtype",
             .full = {rs::DataType::bf16},
             .allowed = values_up_to(rs::DataType::fp8e5m2)});
}

rs::Benchmark register_cases(std::string name, rs::Collective collective, std::string description) {
  rs::Benchmark benchmark = register_sized(std::move(name), collective, std::move(description));
  if (rs::reduces(collective)) {
    benchmark.axis({.name = "op", .full = {rs::Op::sum}, .allowed = values_up_to(rs::Op::avg)});
  }
  if (rs::has_root(collective)) benchmark.axis("root", {0});
  return benchmark
      .axis(
          {.name = "placement", .full = {"out_of_place"}, .allowed = {"out_of_place", "in_place"}})
      .normalize([=](const rs::Case& what) {
        rs::Params params = what.params();
        params.set("bytes", call_of(collective, what).bytes());
        return params;
      })
      .skip_if([=](const rs::Case& what) {
        return why_not_runnable(call_of(collective, what), is_in_place(what));
      });
}

rs::Benchmark register_collective(rs::Collective collective, std::string description) {
  return register_cases(std::string(rs::to_string(collective)), collective, std::move(description))
      .variant(rs::library_variant, library_call(collective, rs::MemoryKind::local))
      .variant(symmetric_variant(collective))
      .variant({.name = "nccl_registered",
                .setup = library_call(collective, rs::MemoryKind::registered),
                .default_on = {},
                .is_library = true});
}

rs::Workload library_workload(rs::Setup& setup, rs::Collective collective, rs::MemoryKind memory) {
  const CollectiveBuffers buffers(setup, collective);
  setup.keep_in(buffers.send, memory);
  setup.keep_in(buffers.receive, memory);
  return {
      .run = [=](rs::Step& step) { step.collective(buffers.call, buffers.send, buffers.receive); },
      .work = buffers.work()};
}

std::string why_no_peer_sum(const rs::Case& what) {
  using enum rs::DataType;
  const auto type = what.param<rs::DataType>("dtype");
  if (type != bf16 && type != fp16 && type != fp32) return "this kernel takes bf16, fp16 and fp32";
  if (what.world_size() > rs::device::max_peers) {
    return "this kernel takes up to " + std::to_string(rs::device::max_peers) + " ranks";
  }
  return "";
}

rs::KernelChoice peer_sum_kernel(const char* source, const char* entry) {
  return [=](const rs::Case& what) -> rs::KernelSpec {
    return {source,
            entry,
            {{"WORLD", what.world_size()}, {"DTYPE", what.param<rs::DataType>("dtype")}}};
  };
}

}  // namespace builtin
