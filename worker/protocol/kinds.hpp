#pragma once

#include "worker/protocol/timer.hpp"

// The one place that chooses among the kinds of run and of timer.
namespace ranksweep {

NcclSettings nccl_settings_for(const Method& method);
/// Collective.
std::unique_ptr<Timer> make_timer(Rank& rank);
std::unique_ptr<VariantRun> make_run(Rank& rank, const RegisteredVariant& variant,
                                     const VariantSpec& spec);

}  // namespace ranksweep
