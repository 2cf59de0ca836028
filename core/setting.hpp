#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "core/names.hpp"

// How a setting is declared: its flag, how its value is read, and how results record it.
namespace ranksweep {

struct Flag {
  /// What it means to give the flag again, with another value. `joins`: they make one list.
  enum Repeat { last_counts, refused, adds_up, joins };

  /// Messages and results use the first name: "--batch,-n,--iters".
  const char* names;
  /// Null for a switch. Completion offers the choices of "cold|warm", files for a name that ends in
  /// FILE or PATH, and folders for one that ends in DIR.
  const char* value_name;
  const char* help;
  Repeat repeat = last_counts;
  /// Its value is a path. One with a label in front is kept apart: see `TypedFlags::labelled`.
  bool takes_labels = false;

  std::string name() const;
};

/// The `value_name` of a flag that takes one of an enumeration's names: "cold|warm".
template <typename Enum>
const char* choices_of() {
  static const std::string text = join({Names<Enum>::all.begin(), Names<Enum>::all.end()}, "|");
  return text.c_str();
}

/// Each reading throws with the flag's name and the valid values.
struct FlagValue {
  static constexpr double most_seconds = 1e7;

  std::string flag;
  std::string text;

  std::int64_t whole_number(std::int64_t least, std::int64_t most) const;
  std::size_t count(std::int64_t least, std::int64_t most) const;
  std::int64_t size() const;
  double seconds() const;
  double percentage() const;
  [[noreturn]] void refuse(std::string_view valid) const;
};

/// Has no default, so a setting that does not say how it is recorded does not compile.
template <typename Settings>
struct Recorded {
  /// Empty text is left out of the results.
  using Text = std::function<std::string(const Settings&)>;
  Recorded(const char* setting_name, Text text_of) : name(setting_name), text(std::move(text_of)) {}

  const char* name;
  Text text;
};

/// A setting that is read into `Options`, and recorded from `Settings`.
template <typename Options, typename Settings = Options>
struct Setting {
  Flag flag;
  /// Called for each value that counts.
  std::function<void(Options&, const FlagValue&)> read;
  Recorded<Settings> recording;
};

template <typename Number>
std::string text_of(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "";
}

inline std::string on_or_absent(bool is_on) { return is_on ? "on" : ""; }

}  // namespace ranksweep
