#include "core/variant_id.hpp"

#include <algorithm>
#include <span>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {

std::string VariantId::text() const {
  std::string text = name;
  for (const auto& [tunable, value] : tunables)
    text += fmt::format(":{}={}", tunable, value.text());
  if (!label.empty()) text += "@" + label;
  if (copy > 1) text += fmt::format("#{}", copy);
  return text;
}

VariantId VariantId::from_text(const std::string& text) try {
  const std::size_t mark = std::min(text.rfind('#'), text.size());
  VariantId id = parse(text.substr(0, mark));
  if (mark < text.size()) id.copy = int(parse_integer(text.substr(mark + 1)).value_or(1));
  return id.text() == text ? id : VariantId{text};
} catch (const Error&) {
  return {text};
}

VariantId VariantId::parse(const std::string& text, const std::vector<std::string>& known_names) {
  // The longest known name wins, and without one the name ends at the first mark.
  std::size_t end = text.size();
  for (const std::size_t first = text.find_first_of(":@");
       first < end &&
       std::ranges::count(known_names, lower_case(text.substr(0, end)), lower_case) == 0;) {
    end = text.find_last_of(":@", end - 1);
  }
  VariantId id{text.substr(0, end)};
  const std::size_t at = text.find('@', end);
  if (at != std::string::npos) id.label = text.substr(at + 1);
  if (at != std::string::npos && id.label.empty())
    throw Error("'{}' has no label after its @", text);
  const std::vector<std::string> settings = split(text.substr(end, at - end), ':');
  for (const std::string& setting : std::span(settings).subspan(1)) {
    const std::vector<std::string> parts = split(setting, '=');
    if (parts.size() != 2)
      throw Error("bad tunable '{}' for {}; valid: NAME=VALUE", setting, id.name);
    id.tunables.set(parts[0], parts[1]);
  }
  return id;
}

}  // namespace ranksweep
