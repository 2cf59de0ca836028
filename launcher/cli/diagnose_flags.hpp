#pragma once

#include "launcher/cli/flag.hpp"
#include "launcher/diagnose/diagnose.hpp"

namespace ranksweep {

std::vector<Flag> diagnose_flags();
/// Those that files make no sense of.
std::vector<Flag> live_diagnose_flags();
DiagnoseOptions diagnose_options_from(const TypedFlags& typed, std::vector<std::string> files,
                                      const LogHints& hints);

}  // namespace ranksweep
