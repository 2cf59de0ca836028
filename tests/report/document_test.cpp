#include "analysis/report/document.hpp"

#include <cstdlib>

#include <gmock/gmock.h>

namespace ranksweep {
namespace {

/// Has `text` in every place of every kind of block that takes plain text.
Document document_of_all_blocks(const std::string& text, const Results& results) {
  const Table table{.title = text,
                    .heads = {text, text},
                    .text_columns = {0},
                    .lines = {{text, text}},
                    .fold = Table::Fold::open,
                    .legend = {{text}},
                    .plot = {5, 10, {{1, {}, text, text}}}};
  return {.title = text,
          .body = {Headline{text}, Heading{text, 2, text}, Paragraph{{text}},
                   Metadata{{text, text}}, Notes{text, {{{text}, text}}}, Notes{text, {{{}, text}}},
                   Commands{text, {{text, {"ls \x1b"}}}}, table,
                   Table{text, {text, text}, {0, 1}, {{text, text}}}, ResultTables{&results}}};
}

TEST(Renderers, EachEscapesEveryBlock) {
  const std::string hostile = "<script>\x1b[2J";
  const Results results{.rows = {Row{{hostile, {hostile}, "host", 1}}}};
  const Document document = document_of_all_blocks(hostile, results);
  for (const Renderer render : {render_terminal, render_markdown, render_html}) {
    const std::string text = render(document);
    EXPECT_THAT(text, testing::HasSubstr("ls \\x1b"));
    EXPECT_EQ(text.find('\x1b'), std::string::npos) << text;
    EXPECT_EQ(text.find("<script>") != std::string::npos, render == render_terminal) << text;
  }
}

TEST(Renderers, ATerminalEndsWithWhatAFileBeginsWith) {
  setenv("COLUMNS", "100", 1);
  const Document document{.summary = {Headline{"outcome"}, Paragraph{{"mean"}}},
                          .context = {Paragraph{{"devices"}}},
                          .findings = {Paragraph{{"failure"}}, Notes{"empty"}, Paragraph{{"skip"}}},
                          .body = {Paragraph{{"one", "", "two"}}, Figures{"<figure></figure>"}}};
  EXPECT_EQ(render_terminal(document), "devices\n\none\ntwo\n\nskip\n\nfailure\n\nmean\noutcome\n");
  EXPECT_EQ(render_markdown(document),
            "**outcome**\n\nmean\n\ndevices\n\nfailure\n\nskip\n\none\n\ntwo\n");
  EXPECT_THAT(render_html(document),
              testing::ContainsRegex(">outcome<.*>failure<.*>two<.*<figure></figure>"));
}

TEST(Renderers, CommandsAreNeverWrapped) {
  const std::string command = "echo " + std::string(200, 'x') + " *_y_*";
  const Document document{.body = {Commands{"title", {{"label", {command}}}}}};
  for (const Renderer render : {render_terminal, render_markdown, render_html})
    EXPECT_THAT(render(document), testing::HasSubstr(command));
}

}  // namespace
}  // namespace ranksweep
