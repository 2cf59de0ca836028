// A tuning for people to read.
#include <algorithm>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/html/chart.hpp"
#include "analysis/report/notes.hpp"
#include "analysis/tune/exports.hpp"

namespace ranksweep {
namespace {

/// "above 4 KiB" reads better than "4097 B".
std::string range_text(const RuleTable& rules, std::size_t index) {
  const TuningRule& rule = *rules[index];
  if (rule.axis.empty()) return "all";
  const auto text = [&](std::int64_t size) { return format_param(rule.axis, size); };
  const bool is_round = index == 0 || rule.from % 2 == 0;
  const bool ends_round = index + 1 == rules.size() || rule.to % 2 == 0;
  if (rule.from == rule.to) return text(rule.from);
  return fmt::format("{}{} to {}{}", is_round ? "" : "above ", text(rule.from - (is_round ? 0 : 1)),
                     ends_round ? "" : "below ", text(rule.to + (ends_round ? 0 : 1)));
}

Table table_of_rules(const RuleTable& rules) {
  const auto with_speedup =
      std::ranges::find_if(rules, [](auto* rule) { return rule->speedup.has_value(); });
  const std::string over =
      with_speedup == rules.end() ? "speedup" : "over " + (*with_speedup)->over;
  Table table{rules.front()->title(), {rules.front()->axis, "use", over, "worst loss"}, {0, 1}};
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const TuningRule& rule = *rules[i];
    table.lines.push_back({range_text(rules, i),
                           rule.name + (rule.check == Check::passed ? "" : " (unchecked)"),
                           rule.speedup ? fmt::format("{:.2f}x", *rule.speedup) : "-",
                           fmt::format("{:.1f}%", 100 * rule.gives_away)});
  }
  return table;
}

Notes broken_candidates(const Tuning& tuning) {
  Groups<Note> by_cause;
  for (const LostCandidate& lost : tuning.lost) {
    const std::string message = fmt::format("{} {}", name_of(lost.status), lost.message);
    Note& note = by_cause[std::string(failure_cause(message))];
    if (note.subjects.empty()) note.text = message;
    note.subjects.push_back(fmt::format("{} ({})", lost.name, lost.title()));
  }
  Notes notes{.title = "Candidates that broke, and were left out", .is_bad = true};
  for (const auto& [cause, note] : by_cause) notes.entries.push_back(note);
  return notes;
}

std::string chart_of_rules(const Tuning& tuning, const RuleTable& rules, bool is_relative) {
  const TuningRule& first = *rules.front();
  Chart chart{.title = is_relative ? "Speed-up over " + first.over : "Latency (us)",
              .x_name = first.axis,
              .logarithmic = !is_relative};
  std::map<std::string, Pen> pens;
  for (const TuningRule* rule : rules) {
    const Pen pen = pens.try_emplace(rule->name, Pen{pens.size()}).first->second;
    chart.zones.push_back({double(rule->from), double(rule->to), pen});
  }
  pens.try_emplace(first.over, Pen{pens.size()});
  std::map<double, double> reference;
  for (const TuningCurve& curve : tuning.curves) {
    if (curve.title() != first.title()) continue;
    Trace& trace = chart.traces.emplace_back(
        Trace{curve.name, pens.contains(curve.name) ? pens.at(curve.name) : Pen{.is_faint = true}});
    for (std::size_t i = 0; i < curve.sizes.size(); ++i) {
      const auto x = static_cast<double>(curve.sizes[i]);
      const double us = curve.latency_us[i];
      chart.x_labels[x] = format_param(curve.axis, curve.sizes[i]);
      // The reference's curve comes first.
      if (curve.name == first.over) reference[x] = us;
      if (!is_relative || (reference.contains(x) && us > 0))
        trace.points[x] = {is_relative ? reference[x] / us : us};
    }
  }
  if (is_relative) chart.level = 1;
  return draw_chart(std::move(chart));
}

}  // namespace

Document tuning_document(const Tuning& tuning, const std::string& title, Medium medium) {
  const std::string legend =
      "A speed-up is the geometric mean over the rule's sizes, in the launches that confirmed it. "
      "The worst loss is the most that the rule is slower than the fastest candidate at any size.";
  Document document{.title = title, .context = {Paragraph{{tuned_on(tuning)}}}};
  std::vector<Document::Block>& body = document.body;
  for (const RuleTable& rules : tuning.tables()) {
    body.emplace_back(table_of_rules(rules));
    if (medium == Medium::page)
      body.emplace_back(
          Figures{chart_of_rules(tuning, rules, false) + chart_of_rules(tuning, rules, true)});
  }
  if (medium == Medium::page) {
    // Below the charts, nobody would see these.
    document.findings = {Paragraph{{legend + " Each rule's range has its curve's colour."}, true},
                         Paragraph{tuning.notes}, broken_candidates(tuning)};
    return document;
  }
  if (!tuning.rules.empty()) body.emplace_back(Paragraph{{legend}});
  body.emplace_back(broken_candidates(tuning));
  for (const std::string& note : tuning.notes) body.emplace_back(Paragraph{{note}});
  return document;
}

}  // namespace ranksweep
