#pragma once

#include <numeric>

#include <ranksweep/ranksweep.hpp>

namespace builtin {

/// Few enough threads that their reports to `Mismatches` cost little.
inline ranksweep::Grid check_grid(std::size_t items) { return ranksweep::cover(items, 256, 1024); }

/// A check works out every n-th of its items in fp64, and this is n: 1 where the `multiply_adds`
/// for all of them are affordable. It has no factor in common with `row_length`, so the chosen
/// items do not line up in a few columns.
inline std::size_t check_stride(const ranksweep::Case& what, double multiply_adds,
                                std::size_t row_length) {
  const double affordable = what.backend() == ranksweep::Backend::cuda ? 4e9 : 2e7;
  auto stride = static_cast<std::size_t>(multiply_adds / affordable) + 1;
  while (std::gcd(stride, row_length) != 1) ++stride;
  return stride;
}

}  // namespace builtin
