#pragma once

#include <string>
#include <vector>

#include "analysis/compare/comparison.hpp"
#include "analysis/report/notes.hpp"

// What a reader must know before believing a verdict. None of it fails a comparison.
namespace ranksweep {

/// Lost checks, unchecked rows, grown errors, and the warnings of either side.
Notes caveats(const Comparison& comparison);
/// The same for the headline: "check lost in 2 rows, throttled in 1 row".
std::string caveat_summary(const Comparison& comparison);
/// To follow a row's verdict: ", unchecked, throttled".
std::string caveat_marks(const RowPair& rows);

}  // namespace ranksweep
