#include "analysis/compare/caveats.hpp"

#include <set>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/notes.hpp"

namespace ranksweep {
namespace {

/// Another order of additions moves an error by less; one bit less of precision, by this much.
constexpr double notable_error_growth = 1.9;

struct Caveat {
  Rows rows;
  /// Of the first row. Messages that quote a row's own values are all different.
  std::string text;
  std::set<std::string> sides;

  void add(const RowPair& pair, const std::string& message) {
    if (rows.empty()) text = message;
    if (rows.empty() || rows.back() != &pair.either()) rows.push_back(&pair.either());
  }
};

/// Calls `visit(side, warning)`.
template <typename Visit>
void for_each_warning(const RowPair& pair, Visit visit) {
  for (const auto& [side, row] : pair.sides()) {
    if (row == nullptr) continue;
    for (const Warning& warning : row->warnings) {
      if (warning.calls_for_action()) visit(side, warning);
    }
  }
}

Groups<Caveat> caveats_by_name(const Comparison& comparison) {
  Groups<Caveat> found;
  for (const RowPair& pair : comparison.rows) {
    if (!pair.is_unchecked()) continue;
    const std::string& reason = pair.after->message;
    found[pair.lost_its_check() ? "check lost" : "unchecked"].add(
        pair, reason.empty() ? "nothing has shown that the results are right" : reason);
  }
  for (const Change& change : comparison.changes) {
    const Row* before = change.rows.before;
    if (change.verdict == Verdict::added && before != nullptr && is_broken(before->status))
      found["no baseline"].add(change.rows, "it was broken before, so a slowdown cannot show");
  }
  for (const ShownMetric& shown : comparison.shown) {
    if (!shown.is_error() || !shown.before || shown.after <= notable_error_growth * *shown.before) {
      continue;
    }
    found["error grew"].add(shown.rows,
                            fmt::format("{} went from {} to {}, which the check allows", shown.name,
                                        format_number(*shown.before), format_number(*shown.after)));
  }
  for (const RowPair& pair : comparison.rows) {
    for_each_warning(pair, [&](const std::string& side, const Warning& warning) {
      found[warning.code].add(pair, warning.message);
      found[warning.code].sides.insert(side);
    });
  }
  return found;
}

}  // namespace

Notes caveats(const Comparison& comparison) {
  Notes notes{"Warnings"};
  for (const auto& [name, caveat] : caveats_by_name(comparison)) {
    const std::string where = caveat.sides.empty()       ? ""
                              : caveat.sides.size() == 1 ? " (" + *caveat.sides.begin() + ")"
                                                         : " (before and after)";
    notes.entries.push_back({{fmt::format("{}{}: {}", name, where, name_rows(caveat.rows))},
                             (caveat.rows.size() > 1 ? "in the first: " : "") + caveat.text});
  }
  return notes;
}

std::string caveat_summary(const Comparison& comparison) {
  std::vector<std::string> pieces;
  for (const auto& [name, caveat] : caveats_by_name(comparison)) {
    pieces.push_back(fmt::format("{} in {}", name, count_of(caveat.rows.size(), "row")));
  }
  return join(pieces);
}

std::string caveat_marks(const RowPair& rows) {
  std::set<std::string> codes;
  for_each_warning(rows,
                   [&](const std::string&, const Warning& warning) { codes.insert(warning.code); });
  std::string marks = rows.is_unchecked() ? ", unchecked" : "";
  for (const std::string& code : codes) marks += ", " + code;
  return marks;
}

}  // namespace ranksweep
