#pragma once

#include <string>
#include <string_view>

namespace ranksweep {

constexpr std::size_t figure_width = 6;

/// Returns one line of valid UTF-8 in which control characters are spelled out, as in "\x1b".
std::string printable(std::string_view text);
/// Writes three to six significant digits in at most `figure_width` characters, a sign apart.
std::string format_figure(double figure);

}  // namespace ranksweep
