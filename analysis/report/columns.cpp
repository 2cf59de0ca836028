#include "analysis/report/columns.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ranksweep {
namespace {

constexpr const char* speedup_key = "speedup";

std::string latency_key(const std::string& statistic) { return "latency_us." + statistic; }
std::string metric_key(const std::string& name) { return "metrics." + name; }

auto value_cell(Metrics Row::*values, std::string name, double scale = 1) {
  return [values, name = std::move(name), scale](const Row& row) {
    const auto value = find_value(row.*values, name);
    return value ? format_number(*value * scale) : "";
  };
}

std::string speedup_cell(const Row& row) {
  if (!row.speedup) return row.is_part ? "part" : "";
  const double ratio = row.speedup->ratio;
  const std::string text = fmt::format("{:.{}f}x", ratio, ratio < 99.99 ? 2 : 0);
  return is_unclear(*row.speedup) ? unclear_mark + text : text;
}

/// The interval's longer side, rounded up.
std::string precision_text(const Row& row, double value, const std::optional<Interval>& interval) {
  if (!interval || value <= 0) return unknown_precision;
  const double percent =
      100 * std::max(interval->high - value, value - interval->low) / value - 1e-6;
  const std::string text = percent > widest_interval_pct ? wide_interval
                           : percent > 9.9
                               ? fmt::format("±{:.0f}%", std::ceil(percent))
                               : fmt::format("±{:.1f}%", std::abs(std::ceil(percent * 10)) / 10);
  return row.is_within_launch() ? text + within_launch_mark : text;
}

std::string median_precision(const Row& row) {
  const auto median = find_value(row.latency_us, "median");
  return median ? precision_text(row, *median, row.median_interval_us) : "";
}

std::string speedup_precision(const Row& row) {
  return row.speedup ? precision_text(row, row.speedup->ratio, interval_of(*row.speedup)) : "";
}

std::string check_cell(const Row& row) {
  return row.check == Check::passed ? "" : std::string(name_of(row.check));
}

/// By its place in the JSON, else by its name there, else by its label. Null when there is none.
const Column* find_column(const std::vector<Column>& columns, const std::string& name) {
  for (const std::string& key : {name, latency_key(name), metric_key(name)}) {
    const auto found = std::ranges::find(columns, key, &Column::key);
    if (found != columns.end()) return &*found;
  }
  const auto label = [](const Column& column) { return lower_case(column.name); };
  const auto found = std::ranges::find(columns, lower_case(name), label);
  return found == columns.end() ? nullptr : &*found;
}

void add_status_and_marks(std::vector<Column>& columns) {
  for (Column& column : columns) {
    column.cell = [is_first = &column == columns.data(), cell = column.cell](const Row& row) {
      if (!is_first) return row.status == Status::ok ? cell(row) : "";
      if (row.status != Status::ok) return std::string(status_word(row.status));
      const std::string value = cell(row);
      return (value.empty() ? "-" : value) + (has_warning_mark(row) ? warning_mark : ' ');
    };
  }
  ++columns.front().width;
  columns.front().is_relative = false;
}

std::string group_text(const GroupTimes& group) {
  std::vector<int> ranks = group.ranks;
  std::ranges::sort(ranks);
  return fmt::format("group {} (rank{} {}) {} us", group.group, ranks.size() == 1 ? "" : "s",
                     format_ranges(ranks), format_number(group.median_us));
}

std::string output_text(const OutputStatistics& output) {
  std::string text = fmt::format("{}[{}]", output.dtype, fmt::join(output.shape, ", "));
  if (output.not_finite > 0) text += fmt::format(", {} NaN or infinite", output.not_finite);
  if (!output.mean || !output.stddev) return text + ", no finite mean";
  return text + fmt::format("{} mean {:.4g}, stddev {:.4g}",
                            output.not_finite > 0 ? "; the rest has" : ",", *output.mean,
                            *output.stddev);
}

}  // namespace

bool has_wide_interval(const Row& row) {
  return median_precision(row).starts_with(wide_interval) ||
         speedup_precision(row).starts_with(wide_interval);
}

const Metric* main_rate(const Metrics& metrics) {
  for (const Metric* known : metric::all) {
    if (known->better == Better::higher && metrics.contains(known->name)) return known;
  }
  return nullptr;
}

bool ColumnChooser::consider(const Row& row) {
  if (row.status != Status::ok) return false;
  const auto state = [&] {
    return std::tuple(all_.latency_us.size(), all_.metrics.size(), all_.speedup.has_value(),
                      all_.check);
  };
  const auto before = state();
  bool rose_above_zero = false;
  all_.latency_us.insert(row.latency_us.begin(), row.latency_us.end());
  for (const auto& [name, value] : row.metrics) {
    double& kept = all_.metrics[name];
    if (kept > 0 || value <= 0) continue;
    kept = value;
    rose_above_zero = true;
  }
  if (row.speedup) all_.speedup = row.speedup;
  if (row.check != Check::passed) all_.check = Check::unchecked;
  return rose_above_zero || state() != before;
}

std::vector<Column> ColumnChooser::available() const {
  std::vector<Column> columns;
  for (const auto& [name, value] : all_.latency_us) {
    columns.push_back({latency_key(name), name, "us", value_cell(&Row::latency_us, name)});
  }
  for (const auto& [name, value] : all_.metrics) {
    if (const Metric* known = find_metric(name)) {
      columns.push_back({metric_key(name), known->label, known->unit,
                         value_cell(&Row::metrics, name, known->scale)});
    } else {
      // A benchmark's own may have a sign.
      columns.push_back(
          {metric_key(name), name, "", value_cell(&Row::metrics, name), number_width + 1});
    }
  }
  if (all_.speedup) {
    columns.push_back({speedup_key, "speedup", "", speedup_cell, number_width + 1, true});
  }
  return columns;
}

std::vector<std::string> ColumnChooser::default_keys() const {
  std::vector<std::string> keys{latency_key(shown_statistic(*results_, all_))};
  std::vector<std::string> later;
  std::set<std::string_view> units;
  for (const Metric* known : metric::all) {
    const auto value = find_value(all_.metrics, known->name);
    if (!value) continue;
    const bool is_first_of_unit = units.insert(known->unit).second;
    // Memory is what limits a model, and says little of a collective.
    const bool is_model_memory =
        known == &metric::peak_memory && all_.metrics.contains(metric::tokens.name);
    if (known->shown == Shown::above_zero && *value > 0) {
      keys.push_back(metric_key(known->name));
    } else if (known->shown == Shown::always || is_model_memory ||
               (known->shown == Shown::first_of_unit && is_first_of_unit)) {
      later.push_back(metric_key(known->name));
    }
  }
  for (const char* name : {"median", "min", "max"}) keys.push_back(latency_key(name));
  if (const auto asked = results_->settings.find("quantiles"); asked != results_->settings.end()) {
    for (const std::string& name : split(asked->second, ',')) keys.push_back(latency_key(name));
  }
  keys.insert(keys.end(), later.begin(), later.end());
  keys.emplace_back(speedup_key);
  for (const auto& [name, value] : all_.metrics) {
    if (room_ == Room::ample || find_metric(name) == nullptr) keys.push_back(metric_key(name));
  }
  return keys;
}

std::vector<Column> ColumnChooser::columns() const {
  const std::vector<Column> known = available();
  std::vector<Column> columns;
  std::set<const Column*> taken;
  for (const std::string& name : asked_.empty() ? default_keys() : asked_) {
    const Column* column = find_column(known, name);
    if (column == nullptr || !taken.insert(column).second) continue;
    columns.push_back(*column);
    if (column->key == latency_key("median"))
      columns.push_back({"", "95% CI", "", median_precision});
    if (column->key == speedup_key) {
      columns.push_back({"", "95% CI", "", speedup_precision, number_width, true});
    }
  }
  if (columns.empty()) {
    const std::string statistic = shown_statistic(*results_, all_);
    columns.push_back(
        {latency_key(statistic), statistic, "us", value_cell(&Row::latency_us, statistic)});
  }
  if (all_.check != Check::passed) {
    const auto is_value = [](const Column& column) { return !column.key.empty(); };
    columns.insert(std::find_if(columns.begin() + 1, columns.end(), is_value),
                   {"", "check", "", check_cell, name_of(Check::unchecked).size()});
  }
  add_status_and_marks(columns);
  return columns;
}

std::string ColumnChooser::error() const {
  const std::vector<Column> known = available();
  std::vector<std::string> missing = asked_;
  std::erase_if(missing, [&](const auto& name) { return find_column(known, name) != nullptr; });
  if (missing.empty()) return "";
  std::vector<std::string> valid;
  for (const Column& column : known) {
    const std::string name = column.key.substr(column.key.find('.') + 1);
    valid.push_back(name == column.name ? name : fmt::format("{} ({})", name, column.name));
  }
  return printable(fmt::format("--columns: no row has '{}'; {}{}", join(missing, "' or '"),
                               valid.empty() ? "no row has any value" : "valid: ", join(valid)));
}

std::vector<std::string> detail_lines(const Row& row) {
  std::vector<std::string> lines;
  if (row.status == Status::ok && row.groups.size() > 1) {
    std::vector<GroupTimes> groups = row.groups;
    std::ranges::stable_sort(groups, {}, &GroupTimes::median_us);
    lines.push_back(fmt::format("slowest {}, fastest {}", group_text(groups.back()),
                                group_text(groups.front())));
  }
  for (std::size_t i = 0; i < row.outputs.size(); ++i) {
    lines.push_back(fmt::format("output {}: {}", i, output_text(row.outputs[i])));
  }
  return lines;
}

}  // namespace ranksweep
