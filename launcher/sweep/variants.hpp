#pragma once

#include <vector>

#include "launcher/sweep/spec.hpp"

// Which rows a case gets.
namespace ranksweep {

struct ChosenVariant {
  const Variant* variant;
  VariantId id;
  /// All tunables that matter on this back end, at their defaults or not.
  Params config;
  Build build = {};
  /// It gets a row only where the build's directories give it a file.
  bool needs_override = false;
};

/// The selected variants, each with every build that bears on it.
std::vector<ChosenVariant> choose_variants(const SelectedBenchmark& selected,
                                           const Selection& selection, Backend backend);
/// Exactly the variant that `id` names.
ChosenVariant choose_variant(const VariantId& id, const BenchmarkDefinition& benchmark,
                             const Selection& selection, Backend backend);

void refuse_library_choice_in_python();

}  // namespace ranksweep
