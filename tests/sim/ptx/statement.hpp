#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tests/sim/ptx/source.hpp"

namespace sim::ptx {

// One instruction, taken apart. A decoder removes the modifiers that it understands, and any that
// are left over make the instruction unsupported.
struct Statement {
  explicit Statement(std::string_view source);

  bool take(std::string_view modifier);
  // Removes all of the choices and returns the last one present, or "".
  std::string take_any(std::initializer_list<std::string_view> choices);
  // Removes every modifier and returns them with the opcode, as in "mul.wide".
  std::string take_name();
  // The floating-point rounding modifier, as an FE_ constant.
  int take_rounding();
  Type type() const { return types.empty() ? Type{} : types.front(); }

  std::string text;
  std::string guard;
  bool guard_negated = false;
  std::string opcode;
  std::vector<std::string> modifiers;
  std::vector<Type> types;
  // Each is a list: "{a, b}", "(a, b)" and "a|b" have two members.
  std::vector<std::vector<std::string>> operands;
};

}  // namespace sim::ptx
