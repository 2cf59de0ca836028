#include "launcher/sweep/split.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <optional>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// In the order of the operators.
constexpr std::array<std::string_view, 4> operator_words{"AND", "OR", "MOD", "DIV"};
constexpr std::string_view operator_signs = "&|%/";

/// `text` is in lower case.
std::optional<std::int64_t> parse_operand(std::string_view text) {
  const int base = text.starts_with("0x") ? 16 : text.starts_with("0b") ? 2 : 10;
  if (base != 10) text.remove_prefix(2);
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

Split Split::parse(std::string_view text, std::string_view source) {
  const std::string rule = lower_case(trim(text));
  for (std::size_t index = 0; index < operator_words.size(); ++index) {
    const std::string word = lower_case(operator_words[index]);
    if (!rule.starts_with(word) && !rule.starts_with(operator_signs[index])) continue;
    const auto operation = static_cast<Operator>(index);
    const auto number = parse_operand(
        trim(std::string_view(rule).substr(rule.starts_with(word) ? word.size() : 1)));
    if (number && (*number > 0 || operation < Operator::modulo)) return {operation, *number};
  }
  throw Error(
      "bad value '{}' for {}; valid: AND or OR and a mask, or MOD or DIV and a number above "
      "0, as in 'MOD 8'",
      text, source);
}

std::string Split::text() const {
  return fmt::format("{} {}", operator_words.at(static_cast<std::size_t>(operation)), number);
}

std::int64_t Split::value_for(int rank) const {
  return operation == Operator::bit_and  ? rank & number
         : operation == Operator::bit_or ? rank | number
         : operation == Operator::modulo ? rank % number
                                         : rank / number;
}

std::vector<int> Split::colors(int world_size) const {
  std::map<std::int64_t, std::vector<int>> groups;
  for (int rank = 0; rank < world_size; ++rank) groups[value_for(rank)].push_back(rank);
  std::vector<int> by_rank(static_cast<std::size_t>(world_size));
  const std::vector<int>& first = groups.begin()->second;
  for (int color = 0; const auto& [value, ranks] : groups) {
    if (ranks.size() != first.size()) {
      throw Error(
          "the split '{}' makes groups of different sizes out of {} ranks, [{}] and [{}], and a "
          "row has one world size; choose another number of ranks",
          text(), world_size, format_ranges(first), format_ranges(ranks));
    }
    for (const int rank : ranks) by_rank[static_cast<std::size_t>(rank)] = color;
    ++color;
  }
  return by_rank;
}

}  // namespace ranksweep
