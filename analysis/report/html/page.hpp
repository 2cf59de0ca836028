#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/report/table.hpp"

// Pages have no script and load nothing, so they work offline and in a CI server's sandbox.
// Every function here takes plain text and returns HTML.
namespace ranksweep {

/// Safe between tags and in a quoted attribute.
std::string html_text(std::string_view text);
std::string html_element(std::string_view tag, std::string_view text,
                         std::string_view classes = "");

std::string page_start(std::string_view title);
constexpr std::string_view page_end = "</main></body></html>\n";
std::string_view page_style();

std::vector<std::string> html_cells(const Table& table, const std::vector<std::string>& line,
                                    std::string_view tag);
/// Without the title.
std::string html_table(const Table& table);
std::string html_notes(const Notes& notes, std::string_view classes = "");

}  // namespace ranksweep
