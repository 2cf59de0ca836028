#pragma once

#include "tests/sim/ptx/builder.hpp"
#include "tests/sim/ptx/statement.hpp"

namespace sim::ptx {

// Each emits the instructions for a statement of its family and returns true, or returns false.
bool decode_cluster(Statement& statement, Builder& builder);
bool decode_move(Statement& statement, Builder& builder);
bool decode_integer(Statement& statement, Builder& builder);
bool decode_real(Statement& statement, Builder& builder);
bool decode_comparison(Statement& statement, Builder& builder);
bool decode_conversion(Statement& statement, Builder& builder);
bool decode_memory(Statement& statement, Builder& builder);
bool decode_atomic(Statement& statement, Builder& builder);
bool decode_synchronisation(Statement& statement, Builder& builder);
bool decode_matrix(Statement& statement, Builder& builder);

// Narrow floats are computed as doubles. `half` picks an element of a packed register.
Operand widen(Builder& builder, Operand value, const Type& type, int half = 0);
void emit_narrow(Builder& builder, Operand result, Operand value, const Type& type,
                 bool saturate = false, int rounding = FE_TONEAREST);
void emit_pack(Builder& builder, Operand result, Operand low, Operand high, int bits);
// Applies .sat or .relu, if the modifier is one of those, to a double.
Operand clamp_real(Builder& builder, Operand value, const std::string& modifier);
// Makes an instruction run under one of the FE_ rounding modes.
void set_rounding(Instruction& instruction, int rounding);

struct Address {
  Operand base;
  std::uint64_t offset;
};
// Takes "[base+offset]".
Address parse_address(Builder& builder, const std::string& text);
// Removes the state space, ordering, scope and cache hints. True if the space is shared memory.
bool take_memory_modifiers(Statement& statement);

}  // namespace sim::ptx
