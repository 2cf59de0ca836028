#include "analysis/tune/identifiers.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>

#include <fmt/format.h>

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

}  // namespace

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

}  // namespace ranksweep
