#pragma once

#include "kernels/compiler.hpp"

// Kernels that come as a cubin or as PTX. The driver reads an image without knowing its length, and
// says little of what it refuses, so both are examined here first.
namespace ranksweep {

/// Throws if the file is damaged, lacks the entry, or cannot run on the architecture.
CompileJob prepare_prebuilt(const KernelSpec& spec, const std::string& architecture,
                            const KernelSources& sources);
/// A cubin, or without ptxas the PTX itself, which the driver then compiles as it loads.
std::string compile_prebuilt(const CompileJob& job);

}  // namespace ranksweep
