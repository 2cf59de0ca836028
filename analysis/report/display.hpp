#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/text.hpp"
#include "core/results.hpp"

// Groups rows into the sections of a report, and picks what a report shows of a row.
namespace ranksweep {

using Rows = std::vector<const Row*>;

Rows rows_of(const Results& results);

/// Cases that belong in one table: they differ only in numbers.
struct Section {
  /// "all_reduce, 4 ranks, dtype=bf16 op=sum"
  std::string title;
  /// The numeric parameters that vary.
  std::vector<std::string> axes;
  std::vector<std::string> variants;
  /// The rows of each case.
  std::vector<Rows> cases;
};

Rows rows_of(const Section& section);

/// Groups rows into sections, in the order they come. It reads only their identities.
std::vector<Section> sections_of(const Rows& rows);
/// Splits a section so that one axis varies in each piece: the size, if it can. Each piece has
/// its cases in ascending order.
std::vector<Section> curves_of(const Section& section);

bool is_numeric(const Value& value);
/// The value of one of a section's axes, for people.
std::string axis_label(const Row& row, const std::string& axis);
/// What tells a row from the others of its section: its axes, then its variant.
std::vector<std::string> identity_cells(const Section& section, const Row& row);

/// Returns the entry of that name, if there is one.
std::optional<double> find_value(const Metrics& values, std::string_view name);
/// Names the statistic that stands for a row's latency: --statistic, where the row has that one.
std::string shown_statistic(const Results& results, const Row& row);
std::optional<double> shown_latency(const Results& results, const Row& row);
std::optional<Interval> interval_of(const Speedup& speedup);
/// Whether it has an interval that includes 1.
bool is_unclear(const Speedup& speedup);
/// Whether the row was measured, and nothing shows that its result is right.
bool is_unchecked(const Row& row);
bool has_warning_mark(const Row& row);
/// Whether any of the rows was measured, so that a table of them has a value to show.
bool has_values(const Rows& rows);
std::string_view status_word(Status status);

}  // namespace ranksweep
