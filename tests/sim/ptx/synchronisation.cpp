// Barriers, fences, and exchanges between the lanes of a warp.

#include <atomic>

#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

enum class Shuffle { up, down, butterfly, index };
enum class Tally { count, all, any, uniform, ballot };

// Operands: result, whether the source lane was in range, value, lane or distance, bounds.
template <Shuffle Mode>
void shuffle(Warp& warp, const Instruction& instruction) {
  const auto& operands = instruction.operands;
  const Row values = warp.source(operands[2]);
  warp.for_each_lane([&](unsigned lane) {
    const int self = static_cast<int>(lane);
    const int step = from_bits<int>(warp.source(operands[3])[lane]) & 31;
    const int bounds = from_bits<int>(warp.source(operands[4])[lane]);
    const int segment = bounds >> 8 & 31;
    const int limit = (self & segment) | (bounds & 31 & ~segment);
    int from = (self & segment) | (step & ~segment);
    if (Mode == Shuffle::up) from = self - step;
    if (Mode == Shuffle::down) from = self + step;
    if (Mode == Shuffle::butterfly) from = self ^ step;
    const bool in_range = Mode == Shuffle::up ? from >= limit : from <= limit;
    const unsigned source = in_range ? static_cast<unsigned>(from) : lane;
    // What an absent lane supplies is undefined.
    warp.result(operands[0])[lane] = (warp.active >> source & 1) != 0 ? values[source] : 0x7f7f7f7f;
    warp.result(operands[1])[lane] = in_range;
  });
}

U64 tally(Tally kind, int votes, int voters) {
  switch (kind) {
    case Tally::all: return votes == voters;
    case Tally::any: return votes > 0;
    case Tally::uniform: return votes == 0 || votes == voters;
    default: return to_bits(votes);
  }
}

void vote(Warp& warp, const Instruction& instruction) {
  const auto kind = static_cast<Tally>(instruction.mode);
  const LaneMask yes = warp.ballot(instruction.operands[1]);
  const Row& members = warp.source(instruction.members);
  warp.write(instruction.operands[0], [&](unsigned lane) -> U64 {
    const LaneMask voters = from_bits<LaneMask>(members[lane]) & warp.active;
    if (kind == Tally::ballot) return yes & voters;
    return tally(kind, std::popcount(yes & voters), std::popcount(voters));
  });
}

void cast_block_votes(Warp& warp, const Instruction& instruction) {
  warp.block->votes += std::popcount(warp.ballot(instruction.operands[0]) & warp.active);
}

void read_block_votes(Warp& warp, const Instruction& instruction) {
  const U64 outcome = tally(static_cast<Tally>(instruction.mode), warp.block->released_votes,
                            warp.block->released_threads);
  warp.write(instruction.operands[0], [=](unsigned) { return outcome; });
}

int take_tally(Statement& statement) {
  Tally kind = Tally::count;
  statement.take("popc");
  if (!statement.take_any({"all", "and"}).empty()) kind = Tally::all;
  if (!statement.take_any({"any", "or"}).empty()) kind = Tally::any;
  if (statement.take("uni")) kind = Tally::uniform;
  if (statement.take("ballot")) kind = Tally::ballot;
  return static_cast<int>(kind);
}

// The last operand names the lanes that take part.
Instruction& emit_collective(Builder& builder, Handler handler, const Statement& statement) {
  const auto operands = builder.operands(statement);
  Instruction& instruction = builder.emit(handler, operands);
  instruction.flow = Flow::collective;
  instruction.members = operands.back();
  return instruction;
}

// Only barriers across the whole block are known: those with a thread count are refused.
bool decode_barrier(Statement& statement, Builder& builder) {
  statement.take_any({"sync", "aligned", "cta"});
  if (statement.take("warp")) {
    emit_collective(builder, nullptr, statement);
    return true;
  }
  const bool reduces = statement.take("red");
  const auto operands = builder.operands(statement);
  if (operands.size() != (reduces ? 3 : 1)) return false;
  if (reduces) builder.emit(cast_block_votes, {operands[2]});
  builder.emit(nullptr).flow = Flow::barrier;
  if (reduces) builder.emit(read_block_votes, {operands[0]}).mode = take_tally(statement);
  return true;
}

Handler take_shuffle(Statement& statement) {
  const auto mode = statement.take_any({"up", "down", "bfly", "idx"});
  if (mode == "up") return shuffle<Shuffle::up>;
  if (mode == "down") return shuffle<Shuffle::down>;
  return mode == "bfly" ? shuffle<Shuffle::butterfly> : shuffle<Shuffle::index>;
}

}  // namespace

bool decode_synchronisation(Statement& statement, Builder& builder) {
  const std::string& opcode = statement.opcode;
  if (opcode == "bar" || opcode == "barrier") return decode_barrier(statement, builder);
  if (opcode == "shfl" && statement.take("sync")) {
    statement.operands.at(0).resize(2, "_");
    emit_collective(builder, take_shuffle(statement), statement);
  } else if (opcode == "vote" && statement.take("sync")) {
    emit_collective(builder, vote, statement).mode = take_tally(statement);
  } else if (opcode == "activemask") {
    const Handler read_mask = [](Warp& warp, const Instruction& instruction) {
      warp.write(instruction.operands[0], [&](unsigned) { return warp.active; });
    };
    builder.emit(read_mask, builder.operands(statement));
  } else if (opcode == "membar" || opcode == "fence") {
    take_memory_modifiers(statement);
    statement.take_any({"sc", "gl"});
    builder.emit(
        [](Warp&, const Instruction&) { std::atomic_thread_fence(std::memory_order_seq_cst); });
  } else {
    // nanosleep may last no time at all, and the scheduler already sleeps when a kernel spins.
    if (opcode == "nanosleep") return true;
    // Nor need a programmatic launch overlap the kernel before it.
    return opcode == "griddepcontrol" && !statement.take_any({"wait", "launch_dependents"}).empty();
  }
  return true;
}

}  // namespace sim::ptx
