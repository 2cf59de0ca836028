#include "tests/sim/ptx/source.hpp"

#include <cctype>
#include <cstring>

#include "tests/sim/device/failure.hpp"
#include "tests/sim/device/settings.hpp"
#include "tests/sim/device/text.hpp"

namespace sim::ptx {
namespace {

// Drops comments, and the directives that end with their line rather than with a semicolon.
std::string strip_lines(std::string_view text, std::string& target) {
  std::string kept;
  for (std::string line : split(text, "\r\n")) {
    line.resize(std::min(line.find("//"), line.size()));
    const auto words = split(line, " \t,");
    if (words.empty()) continue;
    const std::string& first = words[0];
    if (first == ".target") {
      target = words.at(1);
    } else if (first != ".version" && first != ".address_size" && first != ".file" &&
               first != ".loc") {
      kept += line + ' ';
    }
  }
  return kept;
}

std::vector<std::string> split_statements(std::string_view body) {
  std::vector<std::string> statements;
  for (auto at = body.find_first_not_of(blanks); at < body.size();
       at = body.find_first_not_of(blanks, at)) {
    const auto word_end = body.find_first_of(" \t.:;", at);
    std::size_t length = 1;
    if (body[at] != '{' && body[at] != '}') {
      length = body.at(word_end) == ':' ? word_end + 1 - at : body.find(';', at) - at;
    }
    if (length > 0) statements.emplace_back(body.substr(at, length));
    at += length + (body.substr(at + length).starts_with(';') ? 1 : 0);
  }
  return statements;
}

// Reads a parenthesised list, if the text starts with one, and removes it from the text.
std::vector<Variable> take_parameters(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  std::vector<Variable> parameters;
  if (!text.starts_with('(')) return parameters;
  const auto close = text.find(')');
  for (const auto& declaration : split(text.substr(1, close - 1), ",")) {
    if (contains(declaration, ".")) parameters.push_back(parse_variable(declaration));
  }
  text.remove_prefix(close + 1);
  return parameters;
}

Bounds parse_bounds(std::string_view directives) {
  Bounds bounds{max_block_threads};
  for (const auto& directive : split(directives, ".")) {
    auto words = split(directive, " \t,");
    if (words.empty()) continue;
    words.resize(4, "1");
    const auto extent = [&] {
      return Extent{std::stoul(words[1]), std::stoul(words[2]), std::stoul(words[3])};
    };
    if (words[0] == "maxntid" || words[0] == "reqntid") bounds.max_threads = extent().volume();
    if (words[0] == "maxclusterrank") bounds.max_cluster = extent().x;
    if (words[0] == "reqnctapercluster") bounds.cluster = extent();
    if (words[0] == "explicitcluster") bounds.needs_clusters = true;
  }
  return bounds;
}

Routine parse_routine(std::string_view header, std::string_view body) {
  Routine routine;
  routine.entry = contains(header, ".entry");
  const std::string_view keyword = routine.entry ? ".entry" : ".func";
  header.remove_prefix(header.find(keyword) + keyword.size());
  routine.results = take_parameters(header);
  routine.name = split(header, " \t(").at(0);
  header.remove_prefix(header.find(routine.name) + routine.name.size());
  routine.parameters = take_parameters(header);
  routine.bounds = parse_bounds(header);
  routine.statements = split_statements(body);
  return routine;
}

std::size_t matching_brace(std::string_view text, std::size_t at) {
  for (int depth = 0;; ++at) {
    if (text.at(at) == '{') ++depth;
    if (text[at] == '}' && --depth == 0) return at;
  }
}

Source parse_module(std::string_view text) {
  Source source;
  const std::string stripped = strip_lines(text, source.target);
  std::string_view rest = stripped;
  for (auto stop = rest.find_first_of(";={"); stop < rest.size();
       stop = rest.find_first_of(";={")) {
    const auto header = rest.substr(0, stop);
    const bool routine = contains(header, ".entry") || contains(header, ".func");
    const bool has_body = rest[stop] == '{';
    const auto end = has_body ? matching_brace(rest, stop) : rest.find(';');
    if (routine && has_body) {
      source.routines.push_back(parse_routine(header, rest.substr(stop + 1, end - stop - 1)));
    } else if (!routine && !has_body && !contains(header, ".pragma")) {
      source.variables.push_back(parse_variable(rest.substr(0, end)));
    }
    rest.remove_prefix(end + 1);
  }
  return source;
}

}  // namespace

void refuse(const std::string& what) {
  throw Failure(CUDA_ERROR_INVALID_PTX, "unsupported PTX: " + what);
}

Source parse(std::string_view text) {
  try {
    return parse_module(text);
  } catch (const std::logic_error& error) {
    refuse(std::string("syntax that the parser cannot follow: ") + error.what());
  }
}

Variable parse_variable(std::string_view declaration) {
  Variable variable;
  const auto equals = std::min(declaration.find('='), declaration.size());
  variable.initial = split(declaration.substr(equals), "={}, \t");
  const auto words = split(declaration.substr(0, equals), " \t.");
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    const std::string& word = words[i];
    if (const auto type = parse_type(word)) {
      variable.type = *type;
    } else if (word == "align") {
      variable.alignment = std::stoul(words[++i]);
    } else if (word == "global" || word == "const" || word == "shared" || word == "local" ||
               word == "param") {
      if (variable.space.empty()) variable.space = word;
    } else if (word != "visible" && word != "extern" && word != "weak" && word != "ptr") {
      refuse(std::string(declaration));
    }
  }
  const auto name_and_sizes = split(words.back(), "[]");
  variable.name = name_and_sizes.at(0);
  variable.bytes = words.back().ends_with("[]") ? 0 : variable.type.bytes();
  for (std::size_t i = 1; i < name_and_sizes.size(); ++i) {
    variable.bytes *= std::stoul(name_and_sizes[i]);
  }
  // On a pointer parameter, .align describes what it points to.
  if (contains(declaration, ".ptr")) variable.alignment = 1;
  variable.alignment = std::max(variable.alignment, variable.type.bytes());
  return variable;
}

std::optional<Type> parse_type(std::string_view name) {
  if (name == "pred") return Type{Type::unsigned_integer, 1};
  const bool packed = name.ends_with("x2");
  if (packed) name.remove_suffix(2);
  if (name == "f16") return Type{Type::real, 16, &fp16, packed};
  if (name == "bf16") return Type{Type::real, 16, &bf16, packed};
  if (name == "e4m3") return Type{Type::real, 8, &fp8e4m3, packed};
  if (name == "e5m2") return Type{Type::real, 8, &fp8e5m2, packed};
  if (packed || name.empty()) return std::nullopt;
  for (const int bits : {8, 16, 32, 64}) {
    if (name.substr(1) != std::to_string(bits)) continue;
    if (name[0] == 'b' || name[0] == 'u') return Type{Type::unsigned_integer, bits};
    if (name[0] == 's') return Type{Type::signed_integer, bits};
    if (name[0] == 'f') return Type{Type::real, bits};
  }
  return std::nullopt;
}

std::optional<std::uint64_t> parse_literal(const std::string& text, const Type& type) {
  if (text == "WARP_SZ") return 32;
  if (text.empty() || (std::isdigit(text[0]) == 0 && text[0] != '-')) return std::nullopt;
  if (text.size() > 2 && text[0] == '0' && contains("fFdD", text.substr(1, 1))) {
    return std::stoull(text.substr(2), nullptr, 16);
  }
  if (!contains(text, ".")) return std::stoull(text, nullptr, 0);
  if (type.bits == 64) return std::bit_cast<std::uint64_t>(std::stod(text));
  return std::bit_cast<std::uint32_t>(std::stof(text));
}

std::vector<std::byte> initial_bytes(const Variable& variable) {
  std::vector<std::byte> contents(variable.bytes);
  const auto width = variable.type.bytes();
  for (std::size_t i = 0; i < variable.initial.size(); ++i) {
    const auto value = parse_literal(variable.initial[i], variable.type);
    if (!value || contains(variable.initial[i], "(")) {
      refuse("an address in the initialiser of " + variable.name);
    }
    std::memcpy(&contents.at(i * width), &*value, width);
  }
  return contents;
}

}  // namespace sim::ptx
