#include "launcher/cli/flag.hpp"

#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/process.hpp"
#include "core/secrets.hpp"

namespace ranksweep {

Flag format_flag(bool has_rows) {
  static const std::array choices{format_choices(false), format_choices(true)};
  return {"--format", choices.at(has_rows ? 1 : 0).c_str(), "Output format (default: table)"};
}

LabelledPath LabelledPath::parse(const std::string& text) {
  const auto end = std::ranges::find_if_not(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  });
  if (end == text.begin() || end == text.end() || *end != '=' || fs::exists(text))
    return {"", text};
  std::string path(end + 1, text.end());
  // A shell leaves this alone after the label's equals sign.
  if (path.starts_with("~/")) path.replace(0, 1, variable("HOME").value_or("~"));
  return {{text.begin(), end}, path};
}

std::vector<LabelledPath> TypedFlags::labelled(const std::string& name) const {
  return labelled_.contains(name) ? labelled_.at(name) : std::vector<LabelledPath>{};
}

void TypedFlags::add(const Flag& flag, std::string text) {
  given_.emplace_back(flag, text);
  if (flag.takes_labels) {
    LabelledPath path = LabelledPath::parse(text);
    if (!path.label.empty()) return labelled_[flag.name()].push_back(std::move(path));
  }
  std::vector<std::string>& texts = texts_[flag.name()];
  if (flag.repeat <= Flag::refused && !texts.empty()) {
    if (texts.back() == text) return;
    const auto both = SecretValues(all_variables(), {}).hide_in(std::vector{texts.back(), text});
    const std::string twice =
        fmt::format("{} is given twice, as '{}' and as '{}'", flag.name(), both[0], both[1]);
    if (flag.repeat == Flag::refused) throw Error("{}; it takes one value", twice);
    // Scripts put their own values after a list of defaults.
    fmt::print(stderr, "{}; the last counts\n", printable(twice));
    texts.clear();
  }
  texts.push_back(std::move(text));
}

std::vector<std::string> TypedFlags::all(const std::string& name) const {
  return has(name) ? texts_.at(name) : std::vector<std::string>{};
}

std::optional<FlagValue> TypedFlags::find(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  return FlagValue{name, texts_.at(name).back()};
}

std::optional<std::string> TypedFlags::text(const std::string& name) const {
  return has(name) ? std::optional(texts_.at(name).back()) : std::nullopt;
}

FlagValue TypedFlags::value_or(const std::string& name, std::string fallback) const {
  return find(name).value_or(FlagValue{name, std::move(fallback)});
}

}  // namespace ranksweep
