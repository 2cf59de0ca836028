#pragma once

#include <nanobind/nanobind.h>

namespace ranksweep {

/// Adds the sweep that runs in the caller's process, and the flags that keywords stand for.
void bind_measure(nanobind::module_& module);

}  // namespace ranksweep
