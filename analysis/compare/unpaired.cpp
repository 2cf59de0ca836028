#include "analysis/compare/unpaired.hpp"

#include <map>

#include "analysis/compare/change.hpp"
#include "analysis/compare/verdicts.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

std::optional<Speedup> speedup_between_launches(const Row& row, const Row& base, std::string over) {
  if (row.status != Status::ok || base.status != Status::ok) return {};
  const std::vector<double> own = launch_medians(row.launches);
  const std::vector<double> theirs = launch_medians(base.launches);
  if (own.empty() || theirs.empty() || !have_logarithms(own) || !have_logarithms(theirs)) return {};
  Speedup speedup{std::move(over),
                  estimate_geometric_mean(theirs).value / estimate_geometric_mean(own).value};
  if (std::min(own.size(), theirs.size()) >= fewest_launches) {
    const Interval percent = WelchTest(own, theirs).interval();
    speedup.low = 1 + percent.low / 100;
    speedup.high = 1 + percent.high / 100;
  }
  return speedup;
}

}  // namespace

void compare_across_launches(std::vector<Row>& rows, const std::vector<SweptAxis>& axes) {
  if (axes.empty()) return;
  std::map<std::string, const Row*> firsts;
  for (Row& row : rows) {
    RowId blanked = row;
    for (const SweptAxis& axis : axes) blanked.params.set(axis.name, "");
    const auto [first, is_first] = firsts.try_emplace(row_identity(blanked), &row);
    if (is_first) continue;
    Params values;
    for (const SweptAxis& axis : axes) values.set(axis.name, first->second->params.at(axis.name));
    row.unpaired_speedup = speedup_between_launches(row, *first->second, format_params(values));
  }
}

}  // namespace ranksweep
