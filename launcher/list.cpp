#include <iostream>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "launcher/commands.hpp"
#include "launcher/output/console.hpp"

namespace ranksweep {
namespace {

std::string summarize_values(const Axis& axis, const Values& values, std::size_t most) {
  std::vector<std::string> texts;
  for (const Value& value : values) {
    texts.push_back(value.text().empty() ? "\"\"" : format_param(axis.name, value));
  }
  if (texts.size() <= most) return join(texts);
  return fmt::format("{}, {} ... {} ({} values)", texts[0], texts[1], texts.back(), texts.size());
}

}  // namespace

void list_benchmarks() {
  const auto line = [](std::string_view label, const std::string& text) {
    print_labelled(fmt::format("  {:<13} ", printable(label)), printable(text));
  };
  for (const BenchmarkDefinition& benchmark : benchmarks()) {
    print_labelled(printable(benchmark.name) + (benchmark.description.empty() ? "" : ": "),
                   printable(benchmark.description));
    std::vector<std::string> names;
    for (const Variant& variant : benchmark.variants) {
      names.push_back(variant.name == library_variant ? "nccl (mpi on host)" : variant.name);
      if (variant.default_on.empty()) names.back() += " (on request)";
      if (variant.default_on.size() == 1)
        names.back() += fmt::format(" (on {})", to_string(variant.default_on.front()));
    }
    line("variants", join(names));
    for (const Variant& variant : benchmark.variants) {
      for (const auto& [name, values, backends] : variant.tunables) {
        const std::string where =
            backends.size() == 1 ? fmt::format(" (on {})", to_string(backends.front())) : "";
        line("tunable", fmt::format("{}:{} = {}{}", variant.name, name,
                                    summarize_values({name}, values, 8), where));
      }
    }
    line("world sizes", format_ranges(benchmark.world_sizes));
    for (const Axis& axis : benchmark.axes) {
      std::string text = summarize_values(axis, axis.full, 5);
      if (axis.ci != axis.full) text += "; CI: " + summarize_values(axis, axis.ci, 5);
      if (!axis.allowed.empty()) text += "; valid: " + summarize_values(axis, axis.allowed, 16);
      line(axis.name, text);
    }
    for (const Params& scenario : benchmark.scenarios) line("scenario", format_params(scenario));
    std::cout << '\n';
  }
}

}  // namespace ranksweep
