// The rules as a function for each benchmark, in Python and in C++.
#include <algorithm>
#include <cctype>
#include <functional>
#include <map>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/display.hpp"
#include "analysis/tune/exports.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

constexpr std::string_view reserved_words =
    // C++
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue contract_assert decltype default delete do double dynamic_cast else enum "
    "explicit export extern false float for friend goto if inline int long mutable namespace new "
    "noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires return short signed sizeof static static_assert static_cast struct "
    "switch template this thread_local throw true try typedef typeid typename typeof union "
    "unsigned "
    "using virtual void volatile wchar_t while xor xor_eq "
    // Macros of compilers and of the C library
    "EOF NULL WEOF errno i386 linux unix "
    // Python
    "False None True as assert async await def del elif except finally from global import in is "
    "lambda nonlocal pass raise with yield "
    // What the exported code itself defines
    "_label variant world_size";

/// Such as INT32_MAX, which <string_view> may define.
bool is_limit_macro(std::string_view name) {
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return (name.ends_with("_MIN") || name.ends_with("_MAX") || name.ends_with("_WIDTH")) &&
         std::ranges::any_of(split("INT UINT SIZE_ PTRDIFF_ SIG_ATOMIC_ WCHAR_ WINT_", ' '),
                             starts);
}

std::string valid_spelling(std::string name) {
  const auto is_plain = [](unsigned char c) { return c < 128 && std::isalnum(c) != 0; };
  std::ranges::replace_if(name, std::not_fn(is_plain), '_');
  // Compilers keep names such as _Pragma and __debug__ for themselves.
  const bool is_internal = name.starts_with('_') && (name[1] < 'a' || name[1] > 'z');
  if (name.empty() || is_internal || (name[0] >= '0' && name[0] <= '9')) name.insert(0, "n");
  static const std::vector<std::string> reserved = split(reserved_words, ' ');
  return std::ranges::count(reserved, name) > 0 || is_limit_macro(name) ? name + "_" : name;
}

/// Gives each of the names in one scope an identifier of its own, valid in Python and in C++. A
/// name that is one already keeps its spelling.
std::map<std::string, std::string> identifiers_for(const std::vector<std::string>& names) {
  std::map<std::string, std::string> identifiers;
  std::set<std::string> taken;
  std::vector<std::string> valid_first = names;
  std::stable_partition(valid_first.begin(), valid_first.end(),
                        [](const std::string& name) { return valid_spelling(name) == name; });
  for (const std::string& name : valid_first) {
    if (identifiers.contains(name)) continue;
    std::string identifier = valid_spelling(name);
    for (int number = 2; !taken.insert(identifier).second; ++number)
      identifier = fmt::format("{}_{}", valid_spelling(name), number);
    identifiers[name] = identifier;
  }
  return identifiers;
}

/// A tuning has only the labels of a Python benchmark's objects. This repeats `Axis.label` of the
/// Python package, so that the exported code needs no import.
constexpr const char* python_label_function = R"(

def _label(value, labels):
    """Which of `labels` stands for a tuple, an enum, a dtype or another object, if any does."""

    def text(item, aliases):
        if isinstance(item, (tuple, list)):
            return "x".join(text(part, aliases) for part in item)
        name = getattr(item, "_name_", None) or getattr(item, "__name__", str(item))
        name = name.removeprefix("torch.")
        return aliases.get(name, name)

    dtypes = {
        "bfloat16": "bf16", "float16": "fp16", "float32": "fp32", "float64": "fp64",
        "float8_e4m3": "fp8e4m3", "float8_e4m3fn": "fp8e4m3", "float8_e5m2": "fp8e5m2",
        "float": "fp32", "int": "int32",
    }
    spellings = (str(value), text(value, {}), text(value, dtypes))
    return next((label for label in spellings if label in labels), value)
)";

std::string python_literal(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value.storage())) return *flag ? "True" : "False";
  // Python reads the escapes of JSON, and those that `printable` adds.
  return printable(std::visit([](const auto& held) { return dump(held); }, value.storage()));
}

/// Each can hold the values of those before it.
enum class ValueKind { flag, whole, real, text };

ValueKind kind_of(const Value& value) {
  using enum ValueKind;
  return std::array{whole, real, flag, text}.at(value.storage().index());
}

const char* cpp_type(ValueKind kind) {
  return std::array{"bool", "long long", "double", "std::string_view"}.at(std::size_t(kind));
}

std::string cpp_text_literal(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    // Two question marks could start a trigraph.
    if (c == '"' || c == '\\' || c == '?') quoted += '\\';
    quoted += byte >= ' ' && byte <= '~' ? std::string(1, c) : fmt::format("\\{:03o}", byte);
  }
  quoted += '"';
  if (text.find('\0') == std::string::npos) return quoted;
  return fmt::format("std::string_view({}, {})", quoted, text.size());
}

/// `kind` is at least the value's own.
std::string cpp_literal(const Value& value, ValueKind kind) {
  if (kind == ValueKind::text) return cpp_text_literal(value.text());
  if (kind == ValueKind::flag) return value.text();
  if (kind_of(value) == ValueKind::flag) return value.as<bool>() ? "1" : "0";
  if (kind == ValueKind::real) return dump(value.as<double>());
  // The minus sign is an operator, and these digits alone do not fit.
  return value == Value(INT64_MIN) ? "(-9223372036854775807 - 1)" : value.text();
}

/// The arguments of a function, or the fields of its result.
struct ExportedNames {
  /// Each kind holds all the values that the name has.
  Groups<ValueKind> kinds;
  std::map<std::string, std::string> identifiers;

  void add(const std::string& name, const Value& value) {
    kinds[name] = std::max(kinds[name], kind_of(value));
  }

  std::string cpp_value(const std::string& name, const Value& value) const {
    return cpp_literal(value, *kinds.find(name));
  }
};

/// The function for one benchmark.
struct ChoiceFunction {
  std::vector<RuleTable> tables;
  std::string name;
  std::string result_type;
  /// After the world size: the tuned axis, and the parameters that differ between the tables.
  ExportedNames arguments;
  ExportedNames tunables;
  /// The parameters that all tables share.
  Params fixed;

  void collect_names() {
    for (const RuleTable& table : tables) {
      if (!table.front()->axis.empty()) arguments.add(table.front()->axis, 0);
    }
    for (const RuleTable& table : tables) {
      for (const Params::Entry& param : table.front()->params) {
        const bool is_shared = std::ranges::all_of(tables, [&](const RuleTable& other) {
          return std::ranges::count(other.front()->params, param) > 0;
        });
        is_shared ? fixed.set(param.first, param.second) : arguments.add(param.first, param.second);
      }
      for (const TuningRule* rule : table) {
        for (const auto& [tunable, value] : rule->config) tunables.add(tunable, value);
      }
    }
    arguments.identifiers = identifiers_for(arguments.kinds.keys());
    tunables.identifiers = identifiers_for(tunables.kinds.keys());
  }

  std::string comment(const Tuning& tuning) const {
    return comment_text(tuned_on(tuning) +
                        (fixed.empty() ? "" : " For " + format_params(fixed) + "."));
  }

  /// The conditions under which a table applies.
  template <typename Literal>
  std::vector<std::string> conditions(const RuleTable& table, const Literal& literal) const {
    std::vector<std::string> all{fmt::format("world_size == {}", table.front()->world_size)};
    for (const auto& [param, value] : table.front()->params) {
      if (fixed.find(param) == nullptr)
        all.push_back(arguments.identifiers.at(param) + " == " + literal(param, value));
    }
    return all;
  }

  /// As Python literals, the texts that an argument has in the tables.
  std::vector<std::string> labels_of(const std::string& argument) const {
    Groups<char> labels;
    for (const RuleTable& table : tables) {
      const Value* value = table.front()->params.find(argument);
      if (value != nullptr && kind_of(*value) == ValueKind::text) labels[python_literal(*value)];
    }
    return labels.keys();
  }
};

Groups<ChoiceFunction> choice_functions(const Tuning& tuning) {
  Groups<ChoiceFunction> all;
  for (const RuleTable& table : tuning.tables())
    all[table.front()->benchmark].tables.push_back(table);
  std::vector<std::string> names;
  for (const auto& [benchmark, function] : all) names.push_back("choose_" + benchmark);
  // No benchmark has a comma in its name, so no type has the name of a function.
  for (const auto& [benchmark, function] : all) names.push_back(benchmark + ",choice");
  const auto identifiers = identifiers_for(names);
  for (auto& [benchmark, function] : all) {
    function.name = identifiers.at("choose_" + benchmark);
    function.result_type = identifiers.at(benchmark + ",choice");
    function.collect_names();
  }
  return all;
}

void write_python_table(std::ostream& out, const ChoiceFunction& function, const RuleTable& table) {
  const auto literal = [](const std::string&, const Value& value) { return python_literal(value); };
  out << fmt::format("    if {}:\n", join(function.conditions(table, literal), " and "));
  for (const TuningRule* rule : table) {
    std::vector<std::string> config;
    for (const auto& [name, value] : rule->config)
      config.push_back(python_literal(name) + ": " + python_literal(value));
    if (!rule->axis.empty()) {
      out << fmt::format("        if {} <= {} <= {}:\n    ", rule->from,
                         function.arguments.identifiers.at(rule->axis), rule->to);
    }
    out << fmt::format("        return {}, {{{}}}{}\n", python_literal(rule->variant), join(config),
                       remark_on(*rule, "#"));
  }
}

void write_cpp_table(std::ostream& out, const ChoiceFunction& function, const RuleTable& table) {
  const auto literal = [&](const std::string& name, const Value& value) {
    return function.arguments.cpp_value(name, value);
  };
  out << fmt::format("  if ({}) {{\n", join(function.conditions(table, literal), " && "));
  for (const TuningRule* rule : table) {
    std::vector<std::string> values{cpp_text_literal(rule->variant)};
    for (const auto& [name, kind] : function.tunables.kinds) {
      const Value* own = rule->config.find(name);
      values.push_back(own != nullptr ? cpp_literal(*own, kind) : "{}");
    }
    out << "    ";
    if (const std::string& axis = rule->axis; !axis.empty()) {
      out << fmt::format("if ({0} >= {1} && {0} <= {2}) ", function.arguments.identifiers.at(axis),
                         literal(axis, rule->from), literal(axis, rule->to));
    }
    out << fmt::format("return {{{}}};{}\n", join(values), remark_on(*rule, "//"));
  }
  out << "  }\n";
}

}  // namespace

void write_python_function(std::ostream& out, const Tuning& tuning) {
  const char* separator = "";
  bool uses_labels = false;
  for (const auto& [benchmark, function] : choice_functions(tuning)) {
    std::vector<std::string> arguments{"world_size"};
    std::string labelling;
    for (const auto& [name, kind] : function.arguments.kinds) {
      arguments.push_back(function.arguments.identifiers.at(name));
      if (kind != ValueKind::text) continue;
      labelling += fmt::format("    {0} = _label({0}, [{1}])\n", arguments.back(),
                               join(function.labels_of(name)));
      uses_labels = true;
    }
    // In the first two lines of a file, Python would take "encoding=x" in a comment as an order.
    out << fmt::format("{}def {}({}):\n", std::exchange(separator, "\n\n"), function.name,
                       join(arguments))
        << R"(    """The variant and its tunables, or None for what was not tuned.""")"
        << "\n    # " << function.comment(tuning) << '\n'
        << labelling;
    for (const RuleTable& table : function.tables) write_python_table(out, function, table);
    out << "    return None\n";
  }
  if (uses_labels) out << python_label_function;
}

void write_cpp_function(std::ostream& out, const Tuning& tuning) {
  out << "#pragma once\n\n#include <string_view>\n";
  for (const auto& [benchmark, function] : choice_functions(tuning)) {
    out << fmt::format(
        "\nstruct {} {{\n  std::string_view variant;  // Empty for what was not tuned.\n",
        function.result_type);
    for (const auto& [name, kind] : function.tunables.kinds)
      out << fmt::format("  {} {};\n", cpp_type(kind), function.tunables.identifiers.at(name));
    std::vector<std::string> arguments{"long long world_size"};
    for (const auto& [name, kind] : function.arguments.kinds) {
      arguments.push_back(
          fmt::format("{} {}", cpp_type(kind), function.arguments.identifiers.at(name)));
    }
    out << fmt::format("}};\n\n// {}\nconstexpr {} {}({}) {{\n", function.comment(tuning),
                       function.result_type, function.name, join(arguments));
    for (const RuleTable& table : function.tables) write_cpp_table(out, function, table);
    out << "  return {};\n}\n";
  }
}

}  // namespace ranksweep
