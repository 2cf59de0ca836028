#pragma once

#include <string>
#include <vector>

#include "launcher/options.hpp"

// Which rows a case gets. One is named VARIANT[:TUNABLE=VALUE]...[@RIVAL].
namespace ranksweep {

struct ChosenVariant {
  const Variant* variant;
  /// As --variant takes it. Tunables at their defaults are left out.
  std::string name;
  /// The tunables that matter on this back end.
  Params config;
  Rival rival = {};
  /// It has a row only where the rival's directories give it a file.
  bool needs_override = false;
};

/// Those of the selection, each followed by its rivals.
std::vector<ChosenVariant> choose_variants(const BenchmarkDefinition& benchmark,
                                           const Selection& selection, Backend backend);
/// Exactly the one that is named.
ChosenVariant variant_named(const std::string& name, const BenchmarkDefinition& benchmark,
                            const Selection& selection, Backend backend);

/// See `VariantSpec::is_optional`.
bool is_optional(const ChosenVariant& chosen, const Selection& selection);

/// The variant's own name. One of `known` may itself have a ':' or an '@'.
std::string stem_of_variant(const std::string& name, const std::vector<std::string>& known);
/// The library's call, on whatever kind of memory.
bool is_call_of_library(const Variant& variant);
void refuse_library_choice_in_python();

}  // namespace ranksweep
