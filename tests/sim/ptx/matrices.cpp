// mma and ldmatrix, with the fragment layouts of the PTX ISA. In every 8x8 tile of 16-bit elements,
// lane l holds row l / 4, columns 2 * (l % 4) and the next.

#include <cstring>

#include "tests/sim/ptx/accessor.hpp"
#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

using Panel = std::array<std::array<float, 16>, 16>;

void unpack_tile(const Row& tile, const NarrowFloat& format, Panel& panel, unsigned first_row,
                 unsigned first_column) {
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    float* pair = &panel[first_row + lane / 4][first_column + lane % 4 * 2];
    pair[0] = static_cast<float>(format.decode(tile[lane]));
    pair[1] = static_cast<float>(format.decode(tile[lane] >> 16));
  }
}

// D = A * B + C. Operands: 4 of D, Depth / 4 of A, Depth / 8 of B, 4 of C. B is held transposed.
template <unsigned Depth>
void multiply_matrices(Warp& warp, const Instruction& instruction) {
  const NarrowFloat format = *instruction.type.narrow;
  const Operand* next = &instruction.operands[4];
  Panel a;
  Panel b;
  for (unsigned i = 0; i < Depth / 4; ++i) {
    unpack_tile(warp.source(*next++), format, a, i % 2 * 8, i / 2 * 8);
  }
  for (unsigned i = 0; i < Depth / 8; ++i) unpack_tile(warp.source(*next++), format, b, 0, i * 8);
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    std::array<float, 4> sums;
    for (unsigned i = 0; i < 4; ++i) sums[i] = from_bits<float>(warp.source(next[i])[lane]);
    for (unsigned i = 0; i < 4; ++i) {
      const float* row = a[lane / 4 + i / 2 * 8].data();
      const float* column = b[lane % 4 * 2 + i % 2].data();
      float sum = sums[i];
#pragma omp simd reduction(+ : sum)
      for (unsigned k = 0; k < Depth; ++k) sum += row[k] * column[k];
      warp.result(instruction.operands[i])[lane] = to_bits(sum);
    }
  }
}

// The mode is the number of tiles. Lanes 8t to 8t + 7 give the addresses of the rows of tile t.
template <bool Transpose>
void load_matrices(Warp& warp, const Instruction& instruction) {
  const auto tiles = static_cast<unsigned>(instruction.mode);
  Accessor memory(warp, instruction, instruction.operands[tiles], Access::load);
  std::array<std::array<U16, 8>, warp_size> rows;
  for (unsigned lane = 0; lane < tiles * 8; ++lane) {
    std::memcpy(&rows[lane], memory.at(lane, sizeof rows[lane]), sizeof rows[lane]);
  }
  for (unsigned tile = 0; tile < tiles; ++tile) {
    const auto element = [&](unsigned row, unsigned column) -> U64 {
      return Transpose ? rows[tile * 8 + column][row] : rows[tile * 8 + row][column];
    };
    warp.write(instruction.operands[tile], [&](unsigned lane) {
      return element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
    });
  }
}

Instruction* emit_multiply(Statement& statement, Builder& builder) {
  const auto& types = statement.types;
  if (types.size() != 4 || types[0].bits != 32 || types[3].bits != 32 || types[1].bits != 16) {
    return nullptr;
  }
  const auto name = statement.take_name();
  const bool deep = name == "mma.m16n8k16.row.col";
  if (!deep && name != "mma.m16n8k8.row.col") return nullptr;
  Instruction& instruction = builder.emit(deep ? multiply_matrices<16> : multiply_matrices<8>,
                                          builder.operands(statement));
  instruction.type = types[1];
  return &instruction;
}

Instruction* emit_matrix_load(Statement& statement, Builder& builder) {
  if (!statement.take("m8n8")) return nullptr;
  statement.take_any({"x1", "x2", "x4"});
  const Address address = parse_address(builder, statement.operands.at(1).at(0));
  statement.operands.pop_back();
  auto operands = builder.operands(statement);
  operands.push_back(address.base);
  Instruction& instruction =
      builder.emit(statement.take("trans") ? load_matrices<true> : load_matrices<false>, operands);
  instruction.mode = static_cast<int>(operands.size() - 1);
  instruction.offset = address.offset;
  instruction.shared = take_memory_modifiers(statement);
  return &instruction;
}

}  // namespace

bool decode_matrix(Statement& statement, Builder& builder) {
  if (statement.opcode != "mma" && statement.opcode != "ldmatrix") return false;
  statement.take_any({"sync", "aligned"});
  Instruction* instruction = statement.opcode == "mma" ? emit_multiply(statement, builder)
                                                       : emit_matrix_load(statement, builder);
  if (instruction == nullptr) return false;
  instruction->flow = Flow::collective;
  instruction->members = builder.constant(all_lanes);
  return true;
}

}  // namespace sim::ptx
