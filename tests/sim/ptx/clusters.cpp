// A cluster's special registers, its barrier, and addresses in its other blocks' shared memory.

#include <map>

#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

// The instruction's mode is the axis.
template <class Read>
Handler cluster_register(Read /*read*/) {
  return [](Warp& warp, const Instruction& instruction) {
    const U64 value = Read{}(warp.grid->launch, *warp.block, instruction.mode);
    warp.write(instruction.operands[0], [=](unsigned) { return value; });
  };
}

bool emit_cluster_register(const Statement& statement, Builder& builder) {
  using L = const Launch&;
  using B = const Block&;
  static const std::map<std::string, Handler> registers{
      {"%clusterid", cluster_register([](L launch, B block, int axis) {
         return launch.clusters().coordinate(block.cluster->index, axis);
       })},
      {"%nclusterid",
       cluster_register([](L launch, B, int axis) { return launch.clusters().along(axis); })},
      {"%cluster_ctaid", cluster_register([](L launch, B block, int axis) {
         return launch.cluster.coordinate(block.cluster_rank, axis);
       })},
      {"%cluster_nctaid",
       cluster_register([](L launch, B, int axis) { return launch.cluster.along(axis); })},
      {"%cluster_ctarank", cluster_register([](L, B block, int) { return block.cluster_rank; })},
      {"%cluster_nctarank",
       cluster_register([](L launch, B, int) { return launch.cluster.volume(); })},
      {"%is_explicit_cluster",
       cluster_register([](L launch, B, int) { return launch.has_clusters; })}};
  const std::string& name = statement.operands.at(1).at(0);
  const auto found = registers.find(name.substr(0, name.find('.')));
  if (found == registers.end()) return false;
  builder.emit(found->second, {builder.operand(statement.operands[0].at(0))}).mode =
      name.back() - 'x';
  return true;
}

void arrive_in_cluster(Warp& warp, const Instruction& /*instruction*/) {
  warp.for_each_lane([&](unsigned lane) { ++warp.cluster_arrivals[lane]; });
  warp.progressed = true;
}

// Threads that have exited are not waited for.
bool have_all_arrived(const Cluster& cluster, U64 arrivals) {
  for (const Block* block : cluster.blocks) {
    if (block == nullptr) continue;
    for (const Warp& warp : block->warps) {
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        if ((warp.live >> lane & 1) != 0 && warp.cluster_arrivals[lane] < arrivals) return false;
      }
    }
  }
  return true;
}

// The result says which lanes must go on waiting.
void poll_cluster(Warp& warp, const Instruction& instruction) {
  Cluster& cluster = *warp.block->cluster;
  if (have_all_arrived(cluster, cluster.completed_barriers + 1)) ++cluster.completed_barriers;
  warp.note_poll(instruction, 1);
  warp.write(instruction.operands[0], [&](unsigned lane) {
    return warp.cluster_arrivals[lane] > cluster.completed_barriers;
  });
}

bool emit_cluster_barrier(Statement& statement, Builder& builder) {
  statement.take_any({"aligned", "release", "relaxed", "acquire"});
  if (statement.take("arrive")) {
    builder.emit(arrive_in_cluster);
    return true;
  }
  if (!statement.take("wait") || !statement.guard.empty()) return false;
  builder.open_scope();
  builder.place_label("cluster wait");
  const Operand waits = builder.compute(poll_cluster, {});
  builder.emit_branch("cluster wait").guard = waits;
  builder.close_scope();
  return true;
}

U64 in_block_of_rank(U64 address, U32 rank) {
  constexpr U64 rank_bits = U64{0xff} << cluster_rank_shift;
  return (address & ~rank_bits) | (U64{rank} + 1) << cluster_rank_shift;
}

}  // namespace

bool decode_cluster(Statement& statement, Builder& builder) {
  if (statement.opcode == "mov") return emit_cluster_register(statement, builder);
  if (statement.opcode == "barrier") {
    return statement.take("cluster") && emit_cluster_barrier(statement, builder);
  }
  if (statement.opcode != "mapa") return false;
  statement.take("shared::cluster");
  builder.emit(lanewise([](U64 address, U32 rank) { return in_block_of_rank(address, rank); }),
               builder.operands(statement));
  return true;
}

}  // namespace sim::ptx
