// setp and set.

#include <map>

#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

// A comparison is the set of outcomes that satisfy it.
enum Outcome : U32 { less = 1, equal = 2, greater = 4, unordered = 8 };

U32 take_outcomes(Statement& statement) {
  const std::map<std::string, U32> ordered{{"eq", equal},      {"ne", less | greater},
                                           {"lt", less},       {"le", less | equal},
                                           {"gt", greater},    {"ge", greater | equal},
                                           {"lo", less},       {"ls", less | equal},
                                           {"hi", greater},    {"hs", greater | equal},
                                           {"nan", unordered}, {"num", less | equal | greater}};
  for (const auto& [name, outcomes] : ordered) {
    if (statement.take(name)) return outcomes;
    if (statement.take(name + 'u')) return outcomes | unordered;
  }
  refuse(statement.text);
}

template <class T>
Handler comparison_handler(T) {
  return lanewise([](T a, T b, U32 outcomes) {
    const bool below = a<b, same = a == b, above = a> b;
    U32 outcome = below * less | same * equal | above * greater;
    if constexpr (std::is_floating_point_v<T>) outcome |= (outcome == 0) * unordered;
    return (outcome & outcomes) != 0;
  });
}

// What `set` writes for true: all ones, or 1.0.
U64 truth_value(const Type& type) {
  if (!type.is_real()) return ~U64{0};
  return type.narrow != nullptr ? type.narrow->encode(1) : to_bits(1.0F);
}

}  // namespace

bool decode_comparison(Statement& statement, Builder& builder) {
  if (statement.opcode != "setp" && statement.opcode != "set") return false;
  const Type type = statement.types.back();
  if (type.packed || statement.operands.at(0).size() > 1) return false;
  statement.take("ftz");
  const Operand outcomes = builder.constant(take_outcomes(statement));
  auto operands = builder.operands(statement);
  Handler compare = for_integer(type, [](auto zero) { return comparison_handler(zero); });
  if (type.is_real()) compare = type.bits == 32 ? comparison_handler(0.F) : comparison_handler(0.0);
  if (type.narrow != nullptr) {
    for (const std::size_t i : {1U, 2U}) operands[i] = widen(builder, operands[i], type);
  }
  const auto logic = statement.take_any({"and", "or", "xor"});
  const Operand holds = logic.empty() ? operands[0] : builder.temporary();
  builder.emit(compare, {holds, operands[1], operands[2], outcomes});
  if (!logic.empty()) {
    const Handler combine = logic == "and"  ? lanewise([](bool a, bool b) { return a && b; })
                            : logic == "or" ? lanewise([](bool a, bool b) { return a || b; })
                                            : lanewise([](bool a, bool b) { return a != b; });
    builder.emit(combine, {operands[0], holds, operands.at(3)});
  }
  if (statement.opcode == "set") {
    builder.emit(lanewise([](bool a, U64 truth) { return a ? truth : 0; }),
                 {operands[0], operands[0], builder.constant(truth_value(statement.type()))});
  }
  return true;
}

}  // namespace sim::ptx
