// ld, st and cp.async.

#include <atomic>
#include <cstring>

#include "tests/sim/device/text.hpp"
#include "tests/sim/ptx/accessor.hpp"
#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

// Every access is an acquire or a release, whatever its qualifiers say.
template <class T, std::size_t Count>
void load_lanes(Warp& warp, const Instruction& instruction) {
  Accessor memory(warp, instruction, instruction.operands[Count], Access::load);
  if (instruction.polls) {
    warp.note_poll(instruction,
                   memory.address(static_cast<unsigned>(std::countr_zero(warp.active))));
  }
  std::array<U64*, Count> rows;
  for (std::size_t i = 0; i < Count; ++i) rows[i] = warp.result(instruction.operands[i]).data();
  warp.for_each_lane([&](unsigned lane) {
    std::array<T, Count> values;
    std::memcpy(&values, memory.at(lane, sizeof values), sizeof values);
    for (std::size_t i = 0; i < Count; ++i) rows[i][lane] = to_bits(values[i]);
  });
  std::atomic_thread_fence(std::memory_order_acquire);
}

template <class T, std::size_t Count>
void store_lanes(Warp& warp, const Instruction& instruction) {
  std::atomic_thread_fence(std::memory_order_release);
  Accessor memory(warp, instruction, instruction.operands[0], Access::store);
  std::array<const U64*, Count> rows;
  for (std::size_t i = 0; i < Count; ++i) rows[i] = warp.source(instruction.operands[i + 1]).data();
  warp.for_each_lane([&](unsigned lane) {
    std::array<T, Count> values;
    for (std::size_t i = 0; i < Count; ++i) values[i] = from_bits<T>(rows[i][lane]);
    std::memcpy(memory.at(lane, sizeof values), &values, sizeof values);
  });
}

template <std::size_t Count>
Handler transfer_handler(const Type& type, bool store) {
  return for_integer(type, [&]<class T>(T) -> Handler {
    return store ? store_lanes<std::make_unsigned_t<T>, Count> : load_lanes<T, Count>;
  });
}

void emit_transfer(Statement& statement, Builder& builder) {
  const bool store = statement.opcode == "st";
  const bool polls = !statement.take_any({"volatile", "relaxed", "acquire", "cv"}).empty();
  const bool shared = take_memory_modifiers(statement);
  const auto vector = statement.take_any({"v2", "v4"});
  const Type type = statement.type();
  const Handler handler = vector == "v4"   ? transfer_handler<4>(type, store)
                          : vector == "v2" ? transfer_handler<2>(type, store)
                                           : transfer_handler<1>(type, store);
  std::string& where = statement.operands.at(store ? 0 : 1).at(0);
  const Address address = parse_address(builder, where);
  where = "_";
  auto operands = builder.operands(statement);
  (store ? operands.front() : operands.back()) = address.base;
  Instruction& instruction = builder.emit(handler, operands);
  instruction.offset = address.offset;
  instruction.shared = shared;
  instruction.polls = polls;
}

// Operands: destination, source, the source's offset, bytes, and bytes to read; the rest is zero.
void start_copy(Warp& warp, const Instruction& instruction) {
  const auto& operands = instruction.operands;
  Accessor to(warp, instruction, operands[0], Access::store);
  Accessor from(warp, operands[1], warp.source(operands[2])[0], false, Access::load);
  const std::size_t bytes = warp.source(operands[3])[0];
  warp.for_each_lane([&](unsigned lane) {
    PendingCopy copy{lane, warp.committed_groups[lane], to.at(lane, bytes), bytes, {}};
    const auto read = std::min<std::size_t>(from_bits<U32>(warp.source(operands[4])[lane]), bytes);
    if (read > 0) std::memcpy(copy.data.data(), from.at(lane, read, bytes), read);
    warp.copies.push_back(copy);
  });
}

void commit_copies(Warp& warp, const Instruction& /*instruction*/) {
  warp.for_each_lane([&](unsigned lane) { ++warp.committed_groups[lane]; });
}

void await_copies(Warp& warp, const Instruction& instruction) {
  const U64 allowed = warp.source(instruction.operands[0])[0];
  std::erase_if(warp.copies, [&](const PendingCopy& copy) {
    const bool due = (warp.active >> copy.lane & 1) != 0 &&
                     copy.group + allowed < warp.committed_groups[copy.lane];
    if (due) std::memcpy(copy.destination, copy.data.data(), copy.bytes);
    return due;
  });
}

void emit_async_copy(Statement& statement, Builder& builder) {
  if (statement.take("commit_group")) {
    builder.emit(commit_copies);
  } else if (statement.take("wait_group")) {
    builder.emit(await_copies, builder.operands(statement));
  } else if (statement.take("wait_all")) {
    builder.emit(commit_copies);
    builder.emit(await_copies, {builder.constant(0)});
  } else {
    take_memory_modifiers(statement);
    const auto& operands = statement.operands;
    if (!statement.modifiers.empty() || operands.back().at(0).starts_with("%p")) {
      refuse(statement.text);
    }
    const Address to = parse_address(builder, operands.at(0).at(0));
    const Address from = parse_address(builder, operands.at(1).at(0));
    Instruction& copy = builder.emit(
        start_copy, {to.base, from.base, builder.constant(from.offset),
                     builder.operand(operands.at(2).at(0)), builder.operand(operands.back()[0])});
    copy.offset = to.offset;
    copy.shared = true;
  }
}

}  // namespace

Address parse_address(Builder& builder, const std::string& text) {
  const auto parts = split(text, "[+]");
  Address address{builder.operand(parts.at(0)), 0};
  for (std::size_t i = 1; i < parts.size(); ++i)
    address.offset += std::stoull(parts[i], nullptr, 0);
  return address;
}

bool take_memory_modifiers(Statement& statement) {
  statement.take_any({"global", "local", "param", "param::entry", "param::func", "const"});
  statement.take_any(
      {"weak", "relaxed", "acquire", "release", "acq_rel", "cta", "cluster", "gpu", "sys"});
  statement.take_any({"nc", "ca", "cg", "cs", "lu", "wb", "wt"});
  std::erase_if(statement.modifiers, [](const std::string& modifier) {
    return modifier.starts_with("L1::") ||
           (modifier.starts_with("L2::") && modifier != "L2::cache_hint");
  });
  return !statement.take_any({"shared", "shared::cta", "shared::cluster"}).empty();
}

bool decode_memory(Statement& statement, Builder& builder) {
  if (statement.opcode == "ld" || statement.opcode == "ldu" || statement.opcode == "st") {
    emit_transfer(statement, builder);
    return true;
  }
  if (statement.opcode != "cp" || !statement.take("async")) return false;
  emit_async_copy(statement, builder);
  return true;
}

}  // namespace sim::ptx
