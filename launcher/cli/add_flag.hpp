#pragma once

#include <CLI/CLI.hpp>

#include "launcher/cli/flag.hpp"

namespace ranksweep {

/// The values are kept as text, and read once all are known.
inline CLI::Option* add_flag(CLI::App& command, const char* heading, const Flag& flag,
                             TypedFlags& typed) {
  if (flag.value_name == nullptr) {
    const auto turn_on = [flag, &typed] { typed.add(flag, ""); };
    return command.add_flag_callback(flag.names, turn_on, flag.help)->take_last()->group(heading);
  }
  const auto keep = [flag, &typed](const CLI::results_t& texts) {
    for (const std::string& text : texts) typed.add(flag, text);
    return true;
  };
  return command.add_option(flag.names, CLI::callback_t(keep), flag.help)
      ->take_all()
      ->type_name(flag.value_name)
      ->group(heading);
}

}  // namespace ranksweep
