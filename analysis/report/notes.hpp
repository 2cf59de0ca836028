#pragma once

#include <string>
#include <vector>

#include "analysis/report/document.hpp"
#include "analysis/report/sections.hpp"

// What a report says in words, whatever its format. None of this text is escaped yet.
namespace ranksweep {

/// The back end, devices, versions and way of timing, as far as they are known.
Metadata main_metadata(const Results& results);
/// Everything known that bears on the figures, one thing to a name.
Metadata all_metadata(const Results& results);

/// "copy/memcpy, 2 ranks, bytes=4 KiB" for one row, "5 rows of all_reduce/push" for several.
std::string name_rows(const Rows& rows);
/// Which variant is fastest over which range.
Notes winners(const std::vector<Section>& sections);
/// The same for the algorithms that the library chose.
Notes algorithms(const std::vector<Section>& sections);
/// How each value of an --env axis fares against the first.
Notes unpaired_speedups(const std::vector<Section>& sections);
/// For each benchmark whose variants competed, who won most often.
std::vector<std::string> headlines(const Results& results);
/// Broken rows, warnings that call for action, unchecked rows, skips and rows that did not run, in
/// that order, where there are any.
std::vector<Notes> problems(const Results& results);
/// Explains the marks that tables of these rows have.
std::string legend(const Rows& rows);
/// "12 rows: 11 ok, 1 skipped"
std::string totals(const Results& results);

}  // namespace ranksweep
