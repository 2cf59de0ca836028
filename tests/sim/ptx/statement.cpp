#include "tests/sim/ptx/statement.hpp"

#include "tests/sim/device/text.hpp"

namespace sim::ptx {

Statement::Statement(std::string_view source) {
  const auto words = split(source, blanks);
  for (const auto& word : words) text += (text.empty() ? "" : " ") + word;
  std::size_t next = 0;
  if (words.at(0).starts_with('@')) {
    guard_negated = words[0].starts_with("@!");
    guard = words[next++].substr(guard_negated ? 2 : 1);
  }
  // Inline assembly need not put a blank between the opcode and a bracket.
  const std::string& first = words.at(next);
  const auto opcode_end = std::min(first.find_first_of("{[(%"), first.size());
  for (const auto& part : split(first.substr(0, opcode_end), ".")) {
    if (opcode.empty()) {
      opcode = part;
    } else if (const auto named = parse_type(part)) {
      types.push_back(*named);
    } else {
      modifiers.push_back(part);
    }
  }
  std::string list = first.substr(opcode_end);
  while (++next < words.size()) list += words[next];
  bool grouped = false;
  for (char& letter : list) {
    if (letter == '{' || letter == '(') grouped = true;
    if (letter == '}' || letter == ')') grouped = false;
    if (letter == ',' && grouped) letter = '|';
  }
  for (const auto& operand : split(list, ",")) operands.push_back(split(operand, "{}()|"));
}

bool Statement::take(std::string_view modifier) { return std::erase(modifiers, modifier) > 0; }

std::string Statement::take_any(std::initializer_list<std::string_view> choices) {
  std::string found;
  for (const auto choice : choices) {
    if (take(choice)) found = choice;
  }
  return found;
}

std::string Statement::take_name() {
  std::string name = opcode;
  for (const auto& modifier : modifiers) name += '.' + modifier;
  modifiers.clear();
  return name;
}

int Statement::take_rounding() {
  const auto mode = take_any({"rn", "rz", "rm", "rp"});
  if (mode == "rz") return FE_TOWARDZERO;
  if (mode == "rm") return FE_DOWNWARD;
  return mode == "rp" ? FE_UPWARD : FE_TONEAREST;
}

}  // namespace sim::ptx
