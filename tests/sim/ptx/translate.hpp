#pragma once

#include <map>
#include <string>

#include "tests/sim/ptx/kernel.hpp"
#include "tests/sim/ptx/source.hpp"

namespace sim::ptx {

// Where the module's global and constant variables were allocated.
using Addresses = std::map<std::string, std::uint64_t>;

// Decodes one kernel, inlining what it calls. Refuses, by name, anything that it does not know.
Kernel translate(const Source& source, const Routine& entry, const Addresses& variables);

}  // namespace sim::ptx
