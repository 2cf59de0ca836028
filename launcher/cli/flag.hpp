#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/setting.hpp"

// The values of flags, as they were typed.
namespace ranksweep {

/// --format, with every format for a command that prints rows, and else those that have a renderer.
Flag format_flag(bool has_rows);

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
