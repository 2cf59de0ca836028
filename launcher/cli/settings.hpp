#pragma once

#include <span>

#include "launcher/cli/flag.hpp"
#include "launcher/run.hpp"

// Each setting of a sweep, declared once: its flag, how that is read, and how it is recorded.
namespace ranksweep {

/// Has no default, so a setting that does not say how it is recorded does not compile.
struct Recorded {
  /// Empty text is left out of the results.
  using Text = std::string (*)(const SweepSpec&);
  constexpr Recorded(const char* setting_name, Text text_of) : name(setting_name), text(text_of) {}

  const char* name;
  Text text;
};

struct Setting {
  Flag flag;
  /// Called for each value that counts.
  void (*read)(RunOptions&, const FlagValue&);
  Recorded recording;
};

struct SettingGroup {
  const char* heading;
  std::span<const Setting> settings;
  /// Whether the command that repeats one row has these too.
  bool is_repeated;
};

std::span<const SettingGroup> setting_groups();
/// Without labels, which only a sweep takes.
Flag flag_of_setting(std::string_view name);

/// What `--resume` and `compare` see of a sweep. It belongs in `SweepSpec::settings`.
TextByName recorded_settings(const SweepSpec& spec);

}  // namespace ranksweep
