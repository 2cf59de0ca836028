// The rules as a function for each benchmark, in Python and in C++.
#include <algorithm>
#include <ostream>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"
#include "analysis/tune/exports.hpp"
#include "core/json.hpp"

namespace ranksweep {
namespace {

/// Of both languages, those that someone might call an axis or a tunable.
constexpr auto reserved_words = name_list(
    "and", "as", "async", "auto", "await", "bool", "break", "case", "char", "class", "const",
    "continue", "default", "del", "delete", "do", "double", "export", "false", "float", "for",
    "from", "global", "if", "import", "in", "inline", "int", "is", "lambda", "long", "new", "not",
    "operator", "or", "pass", "private", "public", "register", "return", "short", "signed",
    "static", "switch", "template", "true", "union", "unsigned", "variant", "virtual", "volatile",
    "while", "with", "world_size", "yield");

std::string identifier(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name.front())) != 0)
    name.insert(0, "n");
  return std::ranges::count(reserved_words, name) > 0 ? name + "_" : name;
}

enum class Language { python, cpp };

std::string literal(const Value& value, Language language) {
  const auto* flag = std::get_if<bool>(&value.storage());
  if (flag != nullptr && language == Language::python) return *flag ? "True" : "False";
  return std::visit([](const auto& held) { return dump(held); }, value.storage());
}

const char* cpp_type(const Value& value) {
  constexpr std::array types{"long long", "double", "bool", "std::string_view"};
  return types.at(value.storage().index());
}

/// The rules of one benchmark.
struct Dispatch {
  std::vector<RuleTable> tables;

  const TuningRule& any() const { return *tables.front().front(); }

  /// The parameters that differ between the tables, or else those that do not.
  Params params(bool differing) const {
    Params found;
    for (const auto& [name, value] : any().params) {
      const auto differs = [&, &name = name, &value = value](const auto& table) {
        return table.front()->params.at(name) != value;
      };
      if (std::ranges::any_of(tables, differs) == differing) found.set(name, value);
    }
    return found;
  }

  /// With a value of each one's type.
  Params arguments() const {
    Params all{{"world_size", 0}};
    if (!any().axis.empty()) all.set(identifier(any().axis), 0);
    for (const auto& [name, value] : params(true)) all.set(identifier(name), value);
    return all;
  }

  std::string comment(const Tuning& tuning) const {
    const std::string fixed = format_params(params(false));
    return printable(tuned_on(tuning) + (fixed.empty() ? "" : " For " + fixed + "."));
  }

  std::string condition_of_table(const TuningRule& rule, Language language) const {
    std::vector<std::string> parts{fmt::format("world_size == {}", rule.world_size)};
    for (const auto& [name, value] : params(true))
      parts.push_back(identifier(name) + " == " + literal(rule.params.at(name), language));
    return join(parts, language == Language::python ? " and " : " && ");
  }
};

Groups<Dispatch> dispatches(const Tuning& tuning) {
  Groups<Dispatch> all;
  for (auto& table : tuning.tables())
    all[identifier("choose_" + table.front()->benchmark)].tables.push_back(table);
  return all;
}

std::string speedup_remark(const TuningRule& rule, const char* start) {
  if (!rule.speedup || rule.name == rule.over) return "";
  return printable(fmt::format("  {} {:.2f}x over {}.", start, *rule.speedup, rule.over));
}

}  // namespace

void write_python_function(std::ostream& out, const Tuning& tuning) {
  const char* separator = "";
  for (const auto& [function, dispatch] : dispatches(tuning)) {
    std::vector<std::string> arguments;
    for (const auto& [name, value] : dispatch.arguments()) arguments.push_back(name);
    out << fmt::format("{}# {}\ndef {}({}):\n", std::exchange(separator, "\n\n"),
                       dispatch.comment(tuning), function, join(arguments))
        << R"(    """The variant and its tunables, or None for what was not tuned.""")" << '\n';
    for (const auto& table : dispatch.tables) {
      out << fmt::format("    if {}:\n",
                         dispatch.condition_of_table(*table.front(), Language::python));
      for (const TuningRule* rule : table) {
        std::vector<std::string> config;
        for (const auto& [name, value] : rule->config)
          config.push_back(dump(name) + ": " + literal(value, Language::python));
        if (!rule->axis.empty())
          out << fmt::format("        if {} <= {} <= {}:\n    ", rule->from, identifier(rule->axis),
                             rule->to);
        out << fmt::format("        return {}, {{{}}}{}\n", dump(rule->variant), join(config),
                           speedup_remark(*rule, "#"));
      }
    }
    out << "    return None\n";
  }
}

void write_cpp_function(std::ostream& out, const Tuning& tuning) {
  out << "#pragma once\n\n#include <string_view>\n";
  for (const auto& [function, dispatch] : dispatches(tuning)) {
    Params fields;
    for (const auto& table : dispatch.tables) {
      for (const TuningRule* rule : table) {
        for (const auto& [name, value] : rule->config) fields.set(name, value);
      }
    }
    const std::string type = identifier(dispatch.any().benchmark + "_choice");
    out << fmt::format(
        "\nstruct {} {{\n  std::string_view variant;  // Empty for what was not tuned.\n", type);
    for (const auto& [name, value] : fields)
      out << fmt::format("  {} {};\n", cpp_type(value), identifier(name));
    std::vector<std::string> arguments;
    for (const auto& [name, value] : dispatch.arguments())
      arguments.push_back(fmt::format("{} {}", cpp_type(value), name));
    out << fmt::format("}};\n\n// {}\nconstexpr {} {}({}) {{\n", dispatch.comment(tuning), type,
                       function, join(arguments));
    for (const auto& table : dispatch.tables) {
      out << fmt::format("  if ({}) {{\n",
                         dispatch.condition_of_table(*table.front(), Language::cpp));
      for (const TuningRule* rule : table) {
        std::vector<std::string> values{dump(rule->variant)};
        for (const auto& [name, value] : fields) {
          const Value* own = rule->config.find(name);
          values.push_back(own != nullptr ? literal(*own, Language::cpp) : "{}");
        }
        const std::string condition =
            rule->axis.empty() ? ""
                               : fmt::format("if ({0} >= {1} && {0} <= {2}) ",
                                             identifier(rule->axis), rule->from, rule->to);
        out << fmt::format("    {}return {{{}}};{}\n", condition, join(values),
                           speedup_remark(*rule, "//"));
      }
      out << "  }\n";
    }
    out << "  return {};\n}\n";
  }
}

}  // namespace ranksweep
