#include <cmath>
#include <functional>
#include <set>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/groups.hpp"
#include "analysis/report/sections.hpp"

namespace ranksweep {
namespace {

/// RFC 4180. An apostrophe keeps a spreadsheet from taking the text for a formula.
std::string csv_text(std::string_view text) {
  std::string plain = join(printable_lines(text), "\n");
  if (trim(plain).find_first_of("=+-@") == 0) plain.insert(0, "'");
  if (plain.find_first_of(",;\"\n") == std::string::npos) return plain;
  std::string quoted = "\"";
  for (const char c : plain) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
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

void add_figures(CsvColumns& columns, const Results& results, const std::string& prefix,
                 Metrics Row::*figures) {
  std::set<std::string> names;
  for (const Row& row : results.rows) {
    for (const auto& figure : row.*figures) names.insert(figure.first);
  }
  for (const std::string& name : names) {
    columns[prefix + name] = [=](const Row& row) {
      return csv_number(figure_of(row.*figures, name));
    };
  }
}

CsvColumns csv_columns(const Results& results) {
  const auto text = [](std::string Row::*field) {
    return [field](const Row& row) { return csv_text(row.*field); };
  };
  const auto of_speedup = [](auto Speedup::*field) {
    return [field](const Row& row) { return row.speedup ? csv_number(*row.speedup.*field) : ""; };
  };
  CsvColumns columns;
  columns["benchmark"] = text(&Row::benchmark);
  columns["variant"] = text(&Row::variant);
  columns["backend"] = text(&Row::backend);
  columns["world_size"] = [](const Row& row) { return std::to_string(row.world_size); };
  add_params(columns, results);
  columns["mode"] = text(&Row::mode);
  columns["cache"] = text(&Row::cache);
  columns["status"] = [](const Row& row) { return std::string(name_of(row.status)); };
  columns["check"] = [](const Row& row) { return std::string(name_of(row.check)); };
  add_figures(columns, results, "latency_us.", &Row::latency_us);
  add_figures(columns, results, "metrics.", &Row::metrics);
  columns["speedup.over"] = [](const Row& row) {
    return row.speedup ? csv_text(row.speedup->over) : "";
  };
  columns["speedup.ratio"] = of_speedup(&Speedup::ratio);
  columns["speedup.low"] = of_speedup(&Speedup::low);
  columns["speedup.high"] = of_speedup(&Speedup::high);
  columns["warnings"] = [](const Row& row) {
    std::string codes;
    for (const Warning& warning : row.warnings) codes += warning.code + " ";
    return csv_text(trim(codes));
  };
  columns["message"] = text(&Row::message);
  return columns;
}

}  // namespace

void write_csv(std::ostream& out, const Results& results) {
  const CsvColumns columns = csv_columns(results);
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
