#include <cmath>
#include <functional>
#include <set>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"

namespace ranksweep {
namespace {

/// RFC 4180. An apostrophe keeps a spreadsheet from taking the text for a formula.
std::string csv_text(std::string_view text) {
  std::string plain = join(printable_lines(text), "\n");
  if (trim(plain).find_first_of("=+-@") == 0) plain.insert(0, "'");
  if (plain.find_first_of(",;\"\n") == std::string::npos) return plain;
  return '"' + replace_all(plain, "\"", "\"\"") + '"';
}

std::string csv_number(std::optional<double> number) {
  return number && std::isfinite(*number) ? fmt::format("{}", *number) : "";
}

/// Columns are named by their place in the result file, so a user's names collide with nothing.
using CsvColumns = Groups<std::function<std::string(const Row&)>>;

void add_params(CsvColumns& columns, const Results& results) {
  for (const Row& any : results.rows) {
    for (const auto& param : any.params) {
      columns["params." + param.first] = [name = param.first](const Row& row) {
        const Value* value = row.params.find(name);
        if (value == nullptr) return std::string();
        return is_numeric(*value) ? value->text() : csv_text(value->text());
      };
    }
  }
}

CsvColumns value_columns(const Results& results) {
  CsvColumns columns;
  for (const auto& [prefix, values] :
       {std::pair("latency_us.", &Row::latency_us), {"metrics.", &Row::metrics}}) {
    std::set<std::string> names;
    for (const Row& row : results.rows) {
      for (const auto& value : row.*values) names.insert(value.first);
    }
    for (const std::string& name : names) {
      columns[prefix + name] = [name, field = values](const Row& row) {
        return csv_number(find_value(row.*field, name));
      };
    }
  }
  return columns;
}

void add_speedup(CsvColumns& columns) {
  const auto of_speedup = [](auto Speedup::*field) {
    return [field](const Row& row) { return row.speedup ? csv_number(*row.speedup.*field) : ""; };
  };
  columns["speedup.over"] = [](const Row& row) {
    return row.speedup ? csv_text(row.speedup->over) : "";
  };
  columns["speedup.ratio"] = of_speedup(&Speedup::ratio);
  columns["speedup.low"] = of_speedup(&Speedup::low);
  columns["speedup.high"] = of_speedup(&Speedup::high);
}

void add_median_interval(CsvColumns& columns) {
  for (const auto& [name, end] : {std::pair("low", &Interval::low), {"high", &Interval::high}}) {
    columns[fmt::format("median_interval_us.{}", name)] = [field = end](const Row& row) {
      return row.median_interval_us ? csv_number(*row.median_interval_us.*field) : "";
    };
  }
}

void add_picked(CsvColumns& columns, const Results& results, const ColumnNames& picked) {
  const CsvColumns values = value_columns(results);
  ColumnChooser chooser(results, picked);
  for (const Row& row : results.rows) chooser.consider(row);
  for (const Column& column : chooser.columns()) {
    if (const auto* cell = values.find(column.key)) columns[column.key] = *cell;
    if (column.key == "latency_us.median") add_median_interval(columns);
    if (column.key == "speedup") add_speedup(columns);
  }
}

/// Scripts count columns from the left, so what the first release lacked comes after `message`.
bool comes_last(std::string_view key) {
  const Metric* known = find_metric(key.substr(key.find('.') + 1));
  return known == &metric::max_error || known == &metric::rms_error || known == &metric::hidden;
}

CsvColumns csv_columns(const Results& results, const ColumnNames& picked) {
  const auto text = [](std::string Row::*field) {
    return [field](const Row& row) { return csv_text(row.*field); };
  };
  CsvColumns columns;
  columns["benchmark"] = text(&Row::benchmark);
  columns["variant"] = [](const Row& row) { return csv_text(row.variant_text()); };
  columns["backend"] = text(&Row::backend);
  columns["world_size"] = [](const Row& row) { return std::to_string(row.world_size); };
  add_params(columns, results);
  columns["mode"] = text(&Row::mode);
  columns["cache"] = text(&Row::cache);
  columns["status"] = [](const Row& row) { return std::string(name_of(row.status)); };
  columns["check"] = [](const Row& row) { return std::string(name_of(row.check)); };
  const CsvColumns values = picked.empty() ? value_columns(results) : CsvColumns();
  for (const auto& [key, cell] : values) {
    if (!comes_last(key)) columns[key] = cell;
  }
  if (picked.empty()) {
    add_speedup(columns);
  } else {
    add_picked(columns, results, picked);
  }
  columns["warnings"] = [](const Row& row) {
    std::string codes;
    for (const Warning& warning : row.warnings) codes += warning.code + " ";
    return csv_text(trim(codes));
  };
  columns["message"] = text(&Row::message);
  const auto within_launch = [](const Row& row) { return row.is_within_launch() ? "true" : ""; };
  if (!picked.empty()) {
    if (columns.find("speedup.low") || columns.find("median_interval_us.low"))
      columns["within_launch"] = within_launch;
    return columns;
  }

  add_median_interval(columns);
  columns["standing"] = [](const Row& row) {
    return std::string(row.standing ? name_of(*row.standing) : "");
  };
  columns["part"] = [](const Row& row) { return row.is_part ? "true" : ""; };
  columns["wrong_elements"] = [](const Row& row) {
    return row.wrong_elements ? std::to_string(*row.wrong_elements) : "";
  };
  for (const auto& [key, cell] : values) columns[key] = cell;
  columns["within_launch"] = within_launch;
  return columns;
}

}  // namespace

void write_csv(std::ostream& out, const Results& results, const ColumnNames& picked) {
  const CsvColumns columns = csv_columns(results, picked);
  std::vector<std::string> cells;
  for (const auto& column : columns) cells.push_back(csv_text(column.first));
  out << join(cells, ",") << '\n';
  for (const Row& row : results.rows) {
    cells.clear();
    for (const auto& column : columns) cells.push_back(column.second(row));
    out << join(cells, ",") << '\n';
  }
}

}  // namespace ranksweep
