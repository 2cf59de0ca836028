#pragma once

#include <string>
#include <vector>

#include <ranksweep/value.hpp>

namespace ranksweep {

/// Tells the rows of one case apart. Its text is NAME[:TUNABLE=VALUE]...[@LABEL][#COPY].
struct VariantId {
  /// The name under which the benchmark registered the variant.
  std::string name;
  /// The tunables that are not at their defaults.
  Params tunables = {};
  /// The labelled build or the algorithm that it runs with. Empty for the sweep's own.
  std::string label = {};
  /// From 2 up for a control: a variant that the case has more than once.
  int copy = 1;
  /// Whether it is a plain call of NCCL or MPI. The text does not show this.
  bool is_library = false;

  std::string text() const;
  /// The id that has exactly this text, for a file that holds only that.
  static VariantId from_text(const std::string& text);
  /// Reads what --variant takes, which has no copy. The tunables' values stay text. One of
  /// `known_names` may itself have a ':' or an '@'. Throws for a tunable without a value.
  static VariantId parse(const std::string& text, const std::vector<std::string>& known_names = {});
};

}  // namespace ranksweep
