#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ranksweep {

/// Gives each rank a colour, as NCCL_TESTS_SPLIT does. Ranks of one colour are a group.
struct Split {
  enum class Operator { bit_and, bit_or, modulo, divide };

  Operator operation;
  std::int64_t number;

  /// "MOD 8", "%8", "and 0x7". Throws with the valid forms, and the flag or variable `source`.
  static Split parse(std::string_view text, std::string_view source = "--split");
  std::string text() const;

  /// What the rule makes of a rank's number.
  std::int64_t value_for(int rank) const;
  /// By rank, from 0 up without gaps. Throws if the groups differ in size.
  std::vector<int> colors(int world_size) const;
};

}  // namespace ranksweep
