#pragma once

#include <string_view>

#include "core/process.hpp"

// Which environment variables belong to a result.
namespace ranksweep {

/// Only these are recorded, since no list of secret names can be complete.
bool bears_on_results(std::string_view name);
/// Those of this process, with their secrets still in them.
Variables variables_that_bear_on_results();

/// Those that must be equal for two runs to measure the same. It leaves out what a scheduler or a
/// script sets anew for each job: the choice of GPUs, logging, folders and identifiers.
Variables without_per_job_variables(Variables variables);

}  // namespace ranksweep
