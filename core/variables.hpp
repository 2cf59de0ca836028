#pragma once

#include <string_view>

#include "core/process.hpp"

// Which environment variables belong to a result.
namespace ranksweep {

/// Whether a variable is recorded. This is an allowlist, since no list of secrets is complete.
bool bears_on_results(std::string_view name);
/// This process's variables that are recorded, before their secrets are hidden.
Variables variables_that_bear_on_results();

/// Removes what a scheduler or a script sets anew for each job: the choice of GPUs, logging,
/// folders and identifiers. The rest must be equal for two runs to measure the same.
Variables without_per_job_variables(Variables variables);

}  // namespace ranksweep
