#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A flag, and its values as they were typed.
namespace ranksweep {

struct Flag {
  /// What it means to give the flag again, with another value. `joins`: they make one list.
  enum Repeat { last_counts, refused, adds_up, joins };

  /// The first is the one it goes by: "--batch,-n,--iters".
  const char* names;
  /// Null for a switch.
  const char* value_name;
  const char* help;
  Repeat repeat = last_counts;
  /// Its value is a path. One with a label in front is kept apart: see `TypedFlags::labelled`.
  bool takes_labels = false;

  std::string name() const;
};

/// --format, with every format for a command that prints rows, and else those that have a renderer.
Flag format_flag(bool has_rows);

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

struct LabelledPath {
  /// Empty if there is none.
  std::string label;
  std::string path;

  /// "new=build/kernels". Text that names something on disk is all path.
  static LabelledPath parse(const std::string& text);
};

class TypedFlags {
 public:
  /// A switch has one empty value. Says on stderr when a value displaces another.
  void add(const Flag& flag, std::string text);

  bool has(const std::string& name) const { return texts_.contains(name); }
  std::vector<std::string> all(const std::string& name) const;
  std::optional<FlagValue> find(const std::string& name) const;
  std::optional<std::string> text(const std::string& name) const;
  FlagValue value_or(const std::string& name, std::string fallback) const;
  std::vector<LabelledPath> labelled(const std::string& name) const;
  /// Every flag with its value, as it was added.
  const std::vector<std::pair<Flag, std::string>>& given() const { return given_; }

 private:
  std::vector<std::pair<Flag, std::string>> given_;
  std::map<std::string, std::vector<std::string>> texts_;
  std::map<std::string, std::vector<LabelledPath>> labelled_;
};

}  // namespace ranksweep
