#pragma once

#include "analysis/diagnose/test_groups.hpp"

namespace ranksweep {

/// The gravest first. Each bad group is explained by one of them, or is `unexplained`.
std::vector<Finding> find_causes(const GroupSurvey& survey, const HealthCriteria& criteria);

}  // namespace ranksweep
