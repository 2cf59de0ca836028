#include "analysis/report/formats.hpp"

#include <algorithm>

#include "analysis/groups.hpp"
#include "analysis/report/notes.hpp"

namespace ranksweep {
namespace {

using Files = std::vector<NamedResults>;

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
    if (files.size() > 1) notes.title += " in " + file.name;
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

}  // namespace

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

std::vector<Table> ResultTables::tables() const {
  std::vector<Table> all;
  for (const Section& section : sections_of(rows_of(*results))) {
    if (has_values(rows_of(section))) all.push_back(section_table(section, {*results, columns}));
  }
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
  if (medium == Medium::text) return document;
  document.body = result_charts(files, columns);
  document.body.emplace_back(Heading{"Environment", 2, "environment"});
  document.body.emplace_back(environment_table(files));
  return document;
}

}  // namespace ranksweep
