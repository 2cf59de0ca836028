#pragma once

#include <string>
#include <vector>

#include "core/results.hpp"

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

/// In the order of their first rows. Depends on identities alone, so rows may change afterwards.
std::vector<Section> sections_of(const Rows& rows);
/// Sections along one axis each, the size if that varies, with their cases in rising order.
std::vector<Section> curves_of(const Section& section);

bool is_numeric(const Value& value);
/// The value of one of a section's axes, for people.
std::string axis_label(const Row& row, const std::string& axis);
/// What tells a row from the others of its section: its axes, then its variant.
std::vector<std::string> identity_cells(const Section& section, const Row& row);

}  // namespace ranksweep
