#pragma once

#include <unistd.h>

#include <string>
#include <string_view>
#include <vector>

// Formats numbers, and makes other people's text safe to print.
namespace ranksweep {

constexpr std::size_t number_width = 6;

/// Returns COLUMNS, else the width of the terminal at that descriptor, else 100.
std::size_t page_width(int descriptor = STDOUT_FILENO);

/// Returns one line of valid UTF-8 in which control characters are spelled out, as in "\x1b".
std::string printable(std::string_view text);
/// Splits text into printable lines, which keep their indentation.
std::vector<std::string> printable_lines(std::string_view text);
/// Counts the characters of UTF-8 text.
std::size_t width_of(std::string_view text);
/// Breaks one printable line at spaces. The first piece fits `first_width`, and the others `width`.
std::vector<std::string> pieces_of_line(std::string_view line, std::size_t first_width,
                                        std::size_t width);
/// Breaks text at spaces into printable lines that fit the page. Each ends in a newline.
std::string wrapped(std::string_view text, std::size_t indent = 0);

/// "busbw (GB/s)", "tokens/s"
std::string with_unit(const std::string& name, const std::string& unit);
/// Writes three to six significant digits in at most `number_width` characters, a sign apart.
std::string format_number(double value);
/// "8 x NVIDIA H100, NVIDIA A100"
std::string counted_names(const std::vector<std::string>& names);

}  // namespace ranksweep
