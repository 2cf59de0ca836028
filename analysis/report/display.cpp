#include "analysis/report/display.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "analysis/groups.hpp"

namespace ranksweep {
namespace {

/// The identity of `row`'s case with the numbers that `varies` picks blanked out.
template <typename Predicate>
std::string identity_apart_from(const Row& row, Predicate varies) {
  RowId blanked{.benchmark = row.benchmark, .backend = row.backend, .world_size = row.world_size};
  for (const auto& [name, value] : row.params) {
    blanked.params.set(name, is_numeric(value) && varies(name) ? Value("\x1f") : value);
  }
  return case_identity(blanked);
}

Section section_of(const Rows& rows) {
  Section section;
  const Row& first = *rows.front();
  Params constants;
  for (const Params::Entry& param : first.params) {
    const auto differs = [&](const Row* row) {
      return row->params.at(param.first).text() != param.second.text();
    };
    if (is_numeric(param.second) && std::any_of(rows.begin(), rows.end(), differs)) {
      section.axes.push_back(param.first);
    } else {
      constants.set(param.first, param.second);
    }
  }
  section.title = fmt::format("{}, {}{}{}", first.benchmark,
                              count_of(static_cast<std::size_t>(first.world_size), "rank"),
                              constants.empty() ? "" : ", ", format_params(constants));

  Groups<Rows> cases;
  std::set<std::string> seen;
  for (const Row* row : rows) {
    cases[case_identity(*row)].push_back(row);
    if (seen.insert(row->variant_text()).second) section.variants.push_back(row->variant_text());
  }
  for (auto& entry : cases) section.cases.push_back(std::move(entry.second));
  return section;
}

template <typename Predicate>
std::vector<Section> sections_along(const Rows& rows, Predicate varies) {
  Groups<Rows> groups;
  for (const Row* row : rows) groups[identity_apart_from(*row, varies)].push_back(row);
  std::vector<Section> sections;
  for (const auto& group : groups) sections.push_back(section_of(group.second));
  return sections;
}

}  // namespace

Rows rows_of(const Results& results) {
  Rows rows;
  for (const Row& row : results.rows) rows.push_back(&row);
  return rows;
}

Rows rows_of(const Section& section) {
  Rows rows;
  for (const Rows& variants : section.cases)
    rows.insert(rows.end(), variants.begin(), variants.end());
  return rows;
}

std::vector<Section> sections_of(const Rows& rows) {
  return sections_along(rows, [](const std::string&) { return true; });
}

std::vector<Section> curves_of(const Section& section) {
  if (section.axes.empty()) return {section};
  const bool has_sizes = std::count(section.axes.begin(), section.axes.end(), "bytes") > 0;
  const std::string axis = has_sizes ? "bytes" : section.axes.front();
  std::multimap<double, const Row*> rising;
  for (const Row* row : rows_of(section)) rising.emplace(row->params.at(axis).as<double>(), row);
  Rows rows;
  for (const auto& entry : rising) rows.push_back(entry.second);
  return sections_along(rows, [&](const std::string& name) { return name == axis; });
}

bool is_numeric(const Value& value) {
  return std::holds_alternative<std::int64_t>(value.storage()) ||
         std::holds_alternative<double>(value.storage());
}

std::string axis_label(const Row& row, const std::string& axis) {
  return format_param(axis, row.params.at(axis));
}

std::vector<std::string> identity_cells(const Section& section, const Row& row) {
  std::vector<std::string> cells;
  cells.reserve(section.axes.size() + 1);
  for (const std::string& axis : section.axes) cells.push_back(axis_label(row, axis));
  cells.push_back(row.variant_text());
  return cells;
}

std::optional<double> find_value(const Metrics& values, std::string_view name) {
  const auto found = values.find(name);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

std::string shown_statistic(const Results& results, const Row& row) {
  const auto setting = results.settings.find("statistic");
  std::string chosen = setting == results.settings.end() ? "median" : setting->second;
  if (row.latency_us.empty() || row.latency_us.contains(chosen)) return chosen;
  return row.latency_us.contains("median") ? "median" : "mean";
}

std::optional<double> shown_latency(const Results& results, const Row& row) {
  if (row.status != Status::ok) return std::nullopt;
  return find_value(row.latency_us, shown_statistic(results, row));
}

std::optional<Interval> interval_of(const Speedup& speedup) {
  if (!speedup.low || !speedup.high) return std::nullopt;
  return Interval{*speedup.low, *speedup.high};
}

bool is_unclear(const Speedup& speedup) {
  const auto interval = interval_of(speedup);
  return interval && interval->low <= 1 && 1 <= interval->high;
}

bool is_unchecked(const Row& row) {
  return row.status == Status::ok && row.check == Check::unchecked;
}

bool has_warning_mark(const Row& row) {
  return std::ranges::any_of(row.warnings, &Warning::calls_for_action);
}

bool has_values(const Rows& rows) { return std::ranges::count(rows, Status::ok, &Row::status) > 0; }

std::string_view status_word(Status status) {
  return status == Status::planned ? "not run" : name_of(status);
}

}  // namespace ranksweep
