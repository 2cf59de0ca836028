#include "analysis/report/html/report.hpp"

#include <algorithm>
#include <list>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"
#include "analysis/report/html/page.hpp"
#include "analysis/report/html/plots.hpp"

namespace ranksweep {
namespace {

using Files = std::vector<NamedResults>;

std::string titled_for(const Files& files, const NamedResults& file, const std::string& title) {
  return files.size() == 1 ? title : title + " in " + file.name;
}

void write_html_overview(std::ostream& out, const Files& files) {
  for (const NamedResults& file : files) {
    const std::string prefix = files.size() == 1 ? "" : file.name + ": ";
    const std::vector<std::string> lines = headlines(file.results);
    for (const std::string& line : lines) out << html_element("p", prefix + line, "outcome");
    const bool any_broken = std::ranges::any_of(file.results.rows, is_broken, &Row::status);
    const char* emphasis = any_broken ? "outcome bad" : lines.empty() ? "outcome" : "";
    std::vector<std::string> metadata;
    for (const MetadataEntry& entry : main_metadata(file.results)) metadata.push_back(entry.value);
    out << html_element("p", prefix + totals(file.results), emphasis)
        << html_element("p", join(metadata, "; "), "muted");
  }
  for (const NamedResults& file : files) {
    std::vector<Notes> all = problems(file.results);
    const bool broken_first = !all.empty() && all.front().title == broken_title;
    const std::vector<Section> sections = sections_of(rows_of(file.results));
    all.insert(all.begin() + (broken_first ? 1 : 0), winners(sections));
    all.insert(all.end(), {algorithms(sections), unpaired_speedups(sections)});
    for (Notes& notes : all) {
      const bool is_bad = notes.title == broken_title;
      notes.title = titled_for(files, file, notes.title);
      out << html_notes(notes, is_bad ? "bad" : "");
    }
  }
}

Table environment_table(const Files& files) {
  Table table{.heads = {""}, .text_columns = {0}};
  Groups<std::vector<std::string>> metadata;
  for (std::size_t i = 0; i < files.size(); ++i) {
    table.text_columns.insert(i + 1);
    table.heads.push_back(files[i].name);
    std::vector<MetadataEntry> known = all_metadata(files[i].results);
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

void write_html_figures(std::ostream& out, const Files& files, const Plots::Origins& origins,
                        const Section& curve, const ColumnNames& columns) {
  for (const NamedResults& file : files) {
    Section own = curve;
    for (Rows& rows : own.cases) {
      std::erase_if(rows, [&](const Row* row) { return origins.at(row) != &file; });
    }
    const Table table = section_table(own, {file.results, columns, ColumnChooser::Room::ample});
    if (table.lines.empty()) continue;
    const std::string marks = legend(rows_of(own));
    // One case has a chart of its latency alone.
    out << (curve.axes.empty() ? "<details open>" : "<details>")
        << html_element("summary", titled_for(files, file, "Figures")) << html_table(table)
        << html_element("p", marks, "muted") << "</details>\n";
  }
}

void write_html_benchmark(std::ostream& out, const Files& files, const Plots::Origins& origins,
                          const Rows& rows, const ColumnNames& columns) {
  const auto write_charts = [&](const std::string& title, const std::string& charts) {
    out << html_element("h3", title) << "<div class=\"charts\">" << charts << "</div>\n";
  };
  const Plots plots(files, origins, rows);
  std::list<Section> curves;
  Groups<std::vector<const Section*>> families;
  for (const Section& section : sections_of(rows)) {
    for (Section& found : curves_of(section)) {
      const Section& curve = curves.emplace_back(std::move(found));
      families[family_of(curve)].push_back(&curve);
      const std::string charts = plots.along_axis(curve);
      if (charts.empty()) continue;
      write_charts(curve.title + backend_label(*curve.cases.front().front()), charts);
      write_html_figures(out, files, origins, curve, columns);
    }
  }
  for (const auto& [family, members] : families) {
    const std::string charts = plots.across_world_sizes(members);
    if (!charts.empty()) write_charts("Scaling of " + rows.front()->benchmark + family, charts);
  }
}

}  // namespace

void write_html_report(std::ostream& out, const Files& files, const ColumnNames& columns) {
  std::vector<std::string> names;
  Plots::Origins origins;
  Groups<Rows> benchmarks;
  for (const NamedResults& file : files) {
    names.push_back(file.name);
    for (const Row& row : file.results.rows) {
      origins[&row] = &file;
      benchmarks[row.benchmark].push_back(&row);
    }
  }
  out << page_start(join(names));
  write_html_overview(out, files);

  // Anchors are numbers, so that no name ends up in an address.
  int number = 0;
  out << "<nav>";
  for (const auto& entry : benchmarks) {
    out << fmt::format(R"(<a href="#b{}">{}</a>)", ++number, html_text(entry.first));
  }
  out << "<a href=\"#environment\">Environment</a></nav>\n";
  number = 0;
  for (const auto& [name, rows] : benchmarks) {
    out << fmt::format(R"(<h2 id="b{}">{}</h2>)", ++number, html_text(name));
    write_html_benchmark(out, files, origins, rows, columns);
  }
  out << "<h2 id=\"environment\">Environment</h2>" << html_table(environment_table(files))
      << page_end;
}

}  // namespace ranksweep
