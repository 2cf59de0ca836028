#pragma once

#include <span>

#include "launcher/cli/flag.hpp"
#include "launcher/commands.hpp"

// The settings of `run`. Those of the method are declared in worker/messages/method.hpp.
namespace ranksweep {

using RunSetting = Setting<RunOptions, SweepSpec>;

struct SettingGroup {
  const char* heading;
  std::vector<RunSetting> settings;
  /// Whether the command that repeats one row has these too.
  bool is_repeated;
};

std::span<const SettingGroup> setting_groups();
/// The flag of that name, for another command. It takes no label, since only a sweep has those.
Flag flag_of_setting(std::string_view name);

/// The settings as results record them, for `SweepSpec::settings`. `--resume` and `compare` check
/// them.
TextByName recorded_settings(const SweepSpec& spec);

}  // namespace ranksweep
