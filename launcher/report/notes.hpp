#pragma once

#include <string>
#include <vector>

#include "launcher/report/sections.hpp"

// What a report says in words, whatever its format. None of this text is escaped yet.
namespace ranksweep {

struct Fact {
  std::string name;
  std::string value;
};

/// The back end, devices, versions and way of timing, as far as they are known.
std::vector<Fact> main_facts(const Results& results);
/// The distinct values of one field of the rows, sorted.
std::vector<std::string> values_in_use(const Results& results, std::string Row::*field);

struct Note {
  /// What the text is about, a line each.
  std::vector<std::string> subjects;
  /// May have several lines.
  std::string text;
};

struct Notes {
  std::string title;
  std::vector<Note> entries;
};

/// Which variant is fastest over which range.
Notes winners(const Results& results, const std::vector<Section>& sections);
/// Broken rows, warnings, skips and rows that did not run; only the kinds that occur.
std::vector<Notes> problems(const Results& results);
/// Explains the marks that tables of these rows have.
std::string legend(const Results& results);
/// "12 rows: 11 ok, 1 skipped"
std::string totals(const Results& results);

}  // namespace ranksweep
