#pragma once

#include <CLI/CLI.hpp>

#include "analysis/text.hpp"
#include "launcher/cli/flag.hpp"

namespace ranksweep {

/// Breaks a description so that it fits beside the names in --help.
inline std::string help_lines(std::string_view text) {
  constexpr std::size_t names_width = 30;
  const std::size_t width = std::max(page_width() - names_width, names_width);
  return join(pieces_of_line(text, width, width), "\n");
}

/// The values are kept as text, and read once all are known.
inline CLI::Option* add_flag(CLI::App& command, const char* heading, const Flag& flag,
                             TypedFlags& typed) {
  if (flag.value_name == nullptr) {
    const auto turn_on = [flag, &typed] { typed.add(flag, ""); };
    return command.add_flag_callback(flag.names, turn_on, help_lines(flag.help))
        ->take_last()
        ->group(heading);
  }
  const auto keep = [flag, &typed](const CLI::results_t& texts) {
    for (const std::string& text : texts) typed.add(flag, text);
    return true;
  };
  return command.add_option(flag.names, CLI::callback_t(keep), help_lines(flag.help))
      ->take_all()
      ->type_name(flag.value_name)
      ->group(heading);
}

}  // namespace ranksweep
