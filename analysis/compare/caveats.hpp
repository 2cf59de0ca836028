#pragma once

#include "analysis/compare/comparison.hpp"

// What a reader must know before believing a verdict. None of it fails a comparison.
namespace ranksweep {

/// Lists lost checks, unchecked rows, broken baselines, grown errors, and both sides' warnings.
Notes caveats(const Comparison& comparison);
/// Counts them for the headline: "check lost in 2 rows, throttled in 1 row".
std::string caveat_summary(const Comparison& comparison);
/// Names those of one row, to follow its verdict: ", unchecked, throttled".
std::string caveat_marks(const RowPair& rows);

}  // namespace ranksweep
