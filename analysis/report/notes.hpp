#pragma once

#include <string>
#include <vector>

#include "analysis/report/display.hpp"
#include "analysis/report/document.hpp"

// What a report says in words, whatever its format. None of this text is escaped yet.
namespace ranksweep {

/// Lists the back end, devices, versions and way of timing, as far as they are known.
Metadata main_metadata(const Results& results);
/// Lists everything known that may affect the results, with an entry for each thing.
Metadata all_metadata(const Results& results);

/// "copy/memcpy, 2 ranks, bytes=4 KiB" for one row, "5 rows of all_reduce/push" for several.
std::string name_rows(const Rows& rows);
/// Returns the part of a message that is equal for equal failures. One mistake in a source fails
/// each kernel that is made of it, with the same log under another first line.
std::string_view failure_cause(std::string_view message);
/// Says which variant is fastest over which range.
Notes winners(const std::vector<Section>& sections);
/// Says which algorithm the library chose over which range.
Notes algorithms(const std::vector<Section>& sections);
/// Says how each value of an --env axis fares against the first.
Notes unpaired_speedups(const std::vector<Section>& sections);
/// Says for each benchmark with several variants which one was fastest most often.
std::vector<std::string> headlines(const Results& results);
/// Broken rows, warnings that call for action, unchecked rows, skips and rows that did not run, in
/// that order, where there are any.
std::vector<Notes> problems(const Results& results);
/// Explains the marks that tables of these rows have.
std::string legend(const Rows& rows);
/// "12 rows: 11 ok, 1 skipped"
std::string totals(const Results& results);

}  // namespace ranksweep
