#pragma once

#include "analysis/diagnose/sites.hpp"

namespace ranksweep {

/// The gravest first. Each bad site is explained by one of them, or is `unexplained`.
std::vector<Finding> find_causes(const SiteSurvey& survey, const HealthCriteria& criteria);

}  // namespace ranksweep
