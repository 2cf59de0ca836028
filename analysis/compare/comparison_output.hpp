#pragma once

#include <ostream>

#include "analysis/compare/comparison.hpp"
#include "analysis/report/document.hpp"

namespace ranksweep {

/// Builds the report of `compare` and `ab`. `title` names the two sides.
Document comparison_document(const Comparison& comparison, const std::string& title, Medium medium);
void write_comparison_json(std::ostream& out, const Comparison& comparison);

}  // namespace ranksweep
