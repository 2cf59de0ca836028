// Moves, selection, address conversion and special registers.

#include "tests/sim/device/waiting.hpp"
#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

void broadcast(Warp& warp, const Instruction& instruction, U64 value) {
  warp.write(instruction.operands[0], [=](unsigned) { return value; });
}

void read_timer(Warp& warp, const Instruction& instruction) {
  Grid& grid = *warp.grid;
  if (!grid.virtual_clock) {
    warp.note_poll(instruction, 1);
    broadcast(warp, instruction, real_time_ns());
    return;
  }
  // How long a poll lasts depends on other processes, so it must not move a deterministic clock.
  if (warp.timer_started && !warp.loaded_since_timer) warp.timer_ns += 100;
  warp.timer_started = true;
  warp.loaded_since_timer = false;
  grid.longest_timer_ns = std::max(grid.longest_timer_ns, warp.timer_ns);
  broadcast(warp, instruction, grid.execution.start_ns + warp.timer_ns);
}

// The instruction's mode is the axis.
Handler special_register(const std::string& name) {
  using In = const Instruction&;
  if (name == "%tid") {
    return [](Warp& warp, In in) {
      const Extent block = warp.grid->launch.block;
      const U64 first = warp.index * warp_size;
      warp.write(in.operands[0],
                 [&](unsigned lane) { return block.coordinate(first + lane, in.mode); });
    };
  }
  if (name == "%ctaid") {
    return [](Warp& warp, In in) {
      broadcast(warp, in, warp.grid->launch.grid.coordinate(warp.block->index, in.mode));
    };
  }
  if (name == "%ntid") {
    return [](Warp& warp, In in) { broadcast(warp, in, warp.grid->launch.block.along(in.mode)); };
  }
  if (name == "%nctaid") {
    return [](Warp& warp, In in) { broadcast(warp, in, warp.grid->launch.grid.along(in.mode)); };
  }
  if (name == "%laneid") {
    return
        [](Warp& warp, In in) { warp.write(in.operands[0], [](unsigned lane) { return lane; }); };
  }
  if (name == "%warpid") return [](Warp& warp, In in) { broadcast(warp, in, warp.index); };
  // The halves of the workspace's address, which is null outside a cooperative launch.
  if (name == "%envreg1") {
    return [](Warp& warp, In in) {
      broadcast(warp, in, warp.grid->launch.cooperative ? workspace_window >> 32 : 0);
    };
  }
  if (name == "%envreg2") return [](Warp& warp, In in) { broadcast(warp, in, 0); };
  if (name == "%globaltimer") return read_timer;
  return nullptr;
}

void emit_move(const Statement& statement, Builder& builder) {
  const auto& results = statement.operands.at(0);
  const auto& sources = statement.operands.at(1);
  const std::string& name = sources.at(0);
  if (const Handler special = special_register(name.substr(0, name.find('.')))) {
    builder.emit(special, {builder.operand(results[0])}).mode = name.back() - 'x';
    return;
  }
  const auto operands = builder.operands(statement);
  const int piece_bits =
      statement.type().bits / static_cast<int>(std::max(results.size(), sources.size()));
  if (results.size() > 1) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      builder.emit(lanewise([](U64 whole, U32 shift) { return whole >> shift; }),
                   {operands[i], operands.back(), builder.constant(i * to_bits(piece_bits))});
    }
  } else if (sources.size() > 1) {
    Operand upper = operands.back();
    for (auto i = sources.size() - 1; i > 0; --i) {
      const Operand packed = i == 1 ? operands[0] : builder.temporary();
      emit_pack(builder, packed, operands[i], upper, piece_bits);
      upper = packed;
    }
  } else {
    builder.emit(copy_handler(), operands);
  }
}

// Only shared memory has addresses of its own. Those of the other spaces are already generic.
Handler address_conversion(Statement& statement) {
  const bool from_generic = statement.take("to");
  if (!take_memory_modifiers(statement)) return copy_handler();
  if (from_generic) return lanewise([](U64 address) { return address - shared_window; });
  return lanewise([](U32 offset) { return shared_window + offset; });
}

}  // namespace

void emit_pack(Builder& builder, Operand result, Operand low, Operand high, int bits) {
  builder.emit(lanewise([](U64 a, U64 b, U32 n) { return (a & ((U64{1} << n) - 1)) | b << n; }),
               {result, low, high, builder.constant(to_bits(bits))});
}

bool decode_move(Statement& statement, Builder& builder) {
  if (statement.opcode == "mov") {
    emit_move(statement, builder);
  } else if (statement.opcode == "selp") {
    builder.emit(lanewise([](U64 a, U64 b, U64 first) { return b ^ ((a ^ b) & -(first & 1)); }),
                 builder.operands(statement));
  } else if (statement.opcode == "cvta") {
    builder.emit(address_conversion(statement), builder.operands(statement));
  } else {
    return false;
  }
  return true;
}

}  // namespace sim::ptx
