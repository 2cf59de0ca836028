#include "analysis/report/results_document.hpp"

#include <algorithm>
#include <list>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"
#include "analysis/report/html/plots.hpp"
#include "analysis/report/notes.hpp"

namespace ranksweep {
namespace {

using Files = std::vector<NamedResults>;

std::string titled_for(const Files& files, const NamedResults& file, const std::string& title) {
  return files.size() == 1 ? title : title + " in " + file.name;
}

/// A line for each row.
Table section_table(const Section& section, ColumnChooser chooser) {
  const Rows rows = rows_of(section);
  for (const Row* row : rows) chooser.consider(*row);
  std::vector<Column> columns = chooser.columns();
  const auto details = [](const Row& row) { return join(detail_lines(row), "; "); };
  if (std::ranges::any_of(rows, [&](const Row* row) { return !details(*row).empty(); })) {
    columns.push_back({"", "details", "", details});
  }

  Table table{section.title, section.axes, {section.axes.size()}};
  table.heads.emplace_back("variant");
  for (const Column& column : columns) table.heads.push_back(with_unit(column.name, column.unit));
  for (const Row* row : rows) {
    std::vector<std::string>& cells = table.lines.emplace_back(identity_cells(section, *row));
    for (const Column& column : columns) cells.emplace_back(trim(column.cell(*row)));
  }
  return table;
}

void add_overview(Document& document, const Files& files, const NamedResults& file, bool is_page) {
  const Results& results = file.results;
  const std::string prefix = files.size() == 1 ? "" : file.name + ": ";
  const auto wins = is_page ? headlines(results) : std::vector<std::string>();
  for (const std::string& line : wins) document.summary.emplace_back(Headline{prefix + line});
  const bool any_broken = std::ranges::any_of(results.rows, is_broken, &Row::status);
  if (any_broken || wins.empty()) {
    document.summary.emplace_back(Headline{prefix + totals(results), any_broken});
  } else {
    document.summary.emplace_back(Paragraph{{prefix + totals(results)}});
  }
  // A page may have several files, each with its metadata under its totals.
  (is_page ? document.summary : document.context).emplace_back(main_metadata(results));

  const std::vector<Section> sections = sections_of(rows_of(results));
  std::vector<Notes> all = problems(results);
  if (is_page) {
    all.insert(all.begin() + (any_broken ? 1 : 0), winners(sections));
    all.insert(all.end(), {algorithms(sections), unpaired_speedups(sections)});
  } else {
    all.insert(all.end(), {unpaired_speedups(sections), winners(sections), algorithms(sections)});
  }
  for (Notes& notes : all) {
    notes.title = titled_for(files, file, notes.title);
    document.findings.emplace_back(std::move(notes));
  }
}

Table environment_table(const Files& files) {
  Table table{.heads = {""}, .text_columns = {0}};
  Groups<std::vector<std::string>> metadata;
  for (std::size_t i = 0; i < files.size(); ++i) {
    table.text_columns.insert(i + 1);
    table.heads.push_back(files[i].name);
    Metadata known = all_metadata(files[i].results);
    const std::vector<std::string>& command = files[i].results.environment.command;
    if (!command.empty()) known.push_back({"command", shell_quoted(command)});
    for (const MetadataEntry& entry : known) {
      std::vector<std::string>& line = metadata[entry.name];
      line.resize(files.size() + 1, "-");
      line[0] = entry.name;
      line[i + 1] = entry.value;
    }
  }
  for (const auto& entry : metadata) table.lines.push_back(entry.second);
  return table;
}

/// A picture travels without its page, so each heading says when it is not of a GPU.
std::string backend_label(const Row& row) {
  return row.backend == name_of(Backend::host) ? " (CPU ranks)" : "";
}

/// ", dtype=bf16 op=sum": what curves share when they differ only in world size.
std::string family_of(const Section& curve) {
  const Row& row = *curve.cases.front().front();
  Params shared;
  for (const auto& [name, value] : row.params) {
    const bool varies = name == "bytes" || (!curve.axes.empty() && curve.axes.front() == name);
    if (!varies) shared.set(name, value);
  }
  return (shared.empty() ? "" : ", " + format_params(shared)) + backend_label(row);
}

void add_folded_tables(Document& document, const Files& files, const Plots::Origins& origins,
                       const Section& curve, const ColumnNames& columns) {
  for (const NamedResults& file : files) {
    Section of_file = curve;
    for (Rows& rows : of_file.cases) {
      std::erase_if(rows, [&](const Row* row) { return origins.at(row) != &file; });
    }
    Table table = section_table(of_file, {file.results, columns, ColumnChooser::Room::ample});
    if (table.lines.empty()) continue;
    table.title = titled_for(files, file, "Figures");
    // One case has a chart of its latency alone.
    table.fold = curve.axes.empty() ? Table::Fold::open : Table::Fold::closed;
    table.legend = {{legend(rows_of(of_file))}, true};
    document.body.emplace_back(std::move(table));
  }
}

void add_charts(Document& document, const Files& files, const Plots::Origins& origins,
                const Rows& rows, const ColumnNames& columns) {
  const auto add = [&](const std::string& title, const std::string& charts) {
    if (!charts.empty())
      document.body.insert(document.body.end(), {Heading{title, 3}, Figures{charts}});
    return !charts.empty();
  };
  const Plots plots(files, origins, rows);
  std::list<Section> curves;
  Groups<std::vector<const Section*>> families;
  for (const Section& section : sections_of(rows)) {
    for (Section& found : curves_of(section)) {
      const Section& curve = curves.emplace_back(std::move(found));
      families[family_of(curve)].push_back(&curve);
      if (add(curve.title + backend_label(*curve.cases.front().front()), plots.along_axis(curve)))
        add_folded_tables(document, files, origins, curve, columns);
    }
  }
  for (const auto& [family, members] : families)
    add("Scaling of " + rows.front()->benchmark + family, plots.across_world_sizes(members));
}

void add_benchmarks(Document& document, const Files& files, const ColumnNames& columns) {
  Plots::Origins origins;
  Groups<Rows> benchmarks;
  for (const NamedResults& file : files) {
    for (const Row& row : file.results.rows) {
      origins[&row] = &file;
      benchmarks[row.benchmark].push_back(&row);
    }
  }
  // Anchors are numbers, so that no name ends up in an address.
  for (int number = 0; const auto& [name, rows] : benchmarks) {
    document.body.emplace_back(Heading{name, 2, fmt::format("b{}", ++number)});
    add_charts(document, files, origins, rows, columns);
  }
  document.body.emplace_back(Heading{"Environment", 2, "environment"});
  document.body.emplace_back(environment_table(files));
}

}  // namespace

std::vector<Table> ResultTables::tables() const {
  std::vector<Table> all;
  for (const Section& section : sections_of(rows_of(*results)))
    all.push_back(section_table(section, {*results, columns}));
  return all;
}

Document results_document(const Files& files, const ColumnNames& columns, Medium medium) {
  Document document;
  for (const NamedResults& file : files) {
    document.title += (&file == files.data() ? "" : ", ") + file.name;
    add_overview(document, files, file, medium == Medium::page);
    if (medium == Medium::page) continue;
    document.body.emplace_back(ResultTables{&file.results, columns});
    document.body.emplace_back(Paragraph{{legend(rows_of(file.results))}});
  }
  if (medium == Medium::page) add_benchmarks(document, files, columns);
  return document;
}

}  // namespace ranksweep
