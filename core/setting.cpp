#include "core/setting.hpp"

#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// A number above 0, with or without its unit.
double amount_in(const FlagValue& value, char unit, std::string_view what, double most) {
  std::string_view text = trim(value.text);
  if (text.ends_with(unit)) text.remove_suffix(1);
  const auto amount = parse_real(text);
  if (amount && *amount > 0 && *amount <= most) return *amount;
  value.refuse(fmt::format("{} above 0, up to {:.0f}", what, most));
}

}  // namespace

std::string Flag::name() const { return split(names, ',').front(); }

std::int64_t FlagValue::whole_number(std::int64_t least, std::int64_t most) const {
  const auto number = parse_integer(text);
  if (number && *number >= least && *number <= most) return *number;
  refuse(fmt::format("whole numbers from {} to {}", least, most));
}

std::size_t FlagValue::count(std::int64_t least, std::int64_t most) const {
  return static_cast<std::size_t>(whole_number(least, most));
}

std::int64_t FlagValue::size() const {
  if (const auto bytes = parse_size(text); bytes && *bytes > 0) return *bytes;
  refuse("sizes above 0, such as 8, 4K or 1G");
}

double FlagValue::seconds() const { return amount_in(*this, 's', "seconds", most_seconds); }
double FlagValue::percentage() const { return amount_in(*this, '%', "a percentage", 100); }

void FlagValue::refuse(std::string_view valid) const {
  throw Error("bad value '{}' for {}; valid: {}", text, flag, valid);
}

}  // namespace ranksweep
