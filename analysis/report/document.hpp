#pragma once

#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "core/results.hpp"

// What a command tells its reader, in no particular format. A command builds a Document of plain
// text, and a renderer lays it out and escapes it.
namespace ranksweep {

/// The conclusion, in one sentence.
struct Headline {
  std::string text;
  bool is_bad = false;
};

struct Heading {
  std::string text;
  int level = 2;
  /// A page lists the headings that have one, as links.
  std::string anchor = {};
};

/// Each sentence starts a line. Empty ones are left out.
struct Paragraph {
  std::vector<std::string> sentences;
  bool is_muted = false;
};

struct MetadataEntry {
  std::string name;
  std::string value;
};

using Metadata = std::vector<MetadataEntry>;

struct Note {
  /// What the text is about, a line each. Without any, the text's lines are a plain list.
  std::vector<std::string> subjects;
  /// May have several lines.
  std::string text;
};

/// Shows nothing, not even the title, unless it has entries.
struct Notes {
  std::string title;
  std::vector<Note> entries;
  bool is_bad = false;
};

/// Lines to paste into a shell, which are therefore never wrapped.
struct Commands {
  struct Step {
    std::string label;
    std::vector<std::string> lines;
  };
  std::string title;
  std::vector<Step> steps;
};

/// A picture for each line of a table: a change and its interval against a threshold, in percent.
struct ChangePlot {
  struct Line {
    std::optional<double> change;
    std::optional<Interval> interval;
    std::string verdict;
    std::string tooltip;
  };
  double threshold = 0;
  /// The change at either edge.
  double range = 0;
  std::vector<Line> lines;
};

struct Table {
  enum class Fold { none, closed, open };

  std::string title;
  std::vector<std::string> heads;
  /// These are aligned left, and numbers right.
  std::set<std::size_t> text_columns;
  std::vector<std::vector<std::string>> lines;
  /// Whether a page lets the reader fold the table behind its title, and how it starts.
  Fold fold = Fold::none;
  Paragraph legend = {};
  ChangePlot plot = {};

  bool is_all_text() const { return text_columns.size() == heads.size(); }
};

/// Every row of `results`. The terminal lays them out as a running sweep does, and other renderers
/// show `tables()`. A section without a measured row gets no table.
struct ResultTables {
  const Results* results;
  std::vector<std::string> columns;

  std::vector<Table> tables() const;
};

/// What the drawing functions of html/chart.hpp return. A format without pictures leaves it out.
struct Figures {
  std::string html;
  bool is_large = false;
};

/// Whether a document is built for text, or for a page, which has room for charts and details.
enum class Medium { text, page };

/// A reader starts a file at its top and a terminal at its bottom. Files therefore show the parts
/// in this order, and the terminal shows context, body, findings and summary, with the blocks of
/// all but the body reversed.
struct Document {
  using Block = std::variant<Headline, Heading, Paragraph, Metadata, Notes, Commands, Table,
                             ResultTables, Figures>;

  /// The title of the HTML page.
  std::string title;
  std::vector<Block> summary;
  /// The hardware, versions and settings behind the results.
  std::vector<Block> context;
  /// Failures, warnings and winners, the most important first.
  std::vector<Block> findings;
  std::vector<Block> body;
};

using Renderer = std::string (*)(const Document&);

/// Keeps within `page_width()`, apart from tables and commands.
std::string render_terminal(const Document& document);
std::string render_markdown(const Document& document);
/// The page has no script and loads nothing, so it works offline and in a CI server's sandbox.
std::string render_html(const Document& document);
/// The same without a title, to stand within another page, such as a notebook.
std::string render_html_fragment(const Document& document);

}  // namespace ranksweep
